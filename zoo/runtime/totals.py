"""What a run knows of its totals: their ids and error statistics, and no readings."""

from zoo.data.hierarchy import Level
from zoo.declared import FrozenModel

UNRECONCILED = "unreconciled_"
"""Begins the names of an exported hierarchy's outputs that hold each row's forecast as it would be alone."""


class Totals(FrozenModel):
    levels: tuple[Level, ...]
    """The id columns that each level keeps apart. The first level is the grand total."""
    ids: tuple[tuple[str, ...], ...] = ()
    """The totals met in training, level by level, with `*` in the columns that are summed over."""
    series: int = 0
    """How many bottom series they were summed from."""
    nonnegative: bool = False
    """Whether no reading was below zero."""
    stretch: tuple[float, ...] = ()
    """For each level, the factor by which its intervals grow to cover the reconciled held-out errors."""
    error_shape: tuple[float, ...] = ()
    """As `Signature.error_shape`, for the totals."""
    whole: bool = False
    """Whether the graph itself sums and reconciles, as an export does. Then one call takes one hierarchy,
    and its rows must be neither split nor merged with another call's."""
