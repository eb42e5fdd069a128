"""What a run remembers of its table, so that the next one is read in the same way."""

from typing import Literal

from zoo.data.timeline.grid import Grid
from zoo.declared import FrozenModel

Role = Literal["past", "future", "static"]
Layout = Literal["long", "wide", "times across", "parts across"]


class Covariate(FrozenModel):
    name: str
    role: Role
    categorical: bool = False


class Reading(FrozenModel):
    """What was settled in reading the training table, where a later one may leave it open."""

    layout: Layout = "long"
    wide_columns: tuple[str, ...] = ()  # the series of a wide table, if only some were chosen
    sheet: str | None = None
    time_format: str | None = None
    first_hour: int = 0  # 1 where an hour column runs from 1 to 24
    separator: str | None = None
    thousands: str | None = None
    units: tuple[tuple[str, str], ...] = ()  # a column, and the unit that its numbers were brought to
    aggregate: Literal["sum", "mean", "last"] | None = None
    gaps: Literal["missing", "zero"] | None = None
    finer: bool = False  # whether a step was gathered from rows of several times


class Schema(FrozenModel):
    """Column names, roles and the time grid. It holds no readings, since exports carry it."""

    grid: Grid
    id: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    targets: tuple[str, ...] = ("y",)
    covariates: tuple[Covariate, ...] = ()
    available: Covariate | None = None  # the column that masks readings, which is no input of the graph
    reading: Reading = Reading()

    def having(self, role: Role) -> tuple[Covariate, ...]:
        return tuple(covariate for covariate in self.covariates if covariate.role == role)
