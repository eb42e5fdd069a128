"""What `run.json` holds."""

from typing import Any

from pydantic import AliasChoices, Field

from zoo.declared import FrozenModel
from zoo.runtime.config import ModelConfig

FORMAT = 3
"""Earlier formats lack some fields, whose defaults are what those runs were trained with."""

Scores = dict[str, float | None]


class EvalRecord(FrozenModel):
    """The losses at one point of training."""

    step: int
    training: float
    validation: float


class Summary(FrozenModel):
    """How training went."""

    series: int
    windows: int
    """How many were held out."""
    steps: int = 0
    seconds: float = 0
    calibrated: bool = False
    validation: dict[str, Scores] = {}  # noqa: RUF012
    """The model's errors on the held-out windows, then each baseline's."""
    checks: list[EvalRecord] = []  # noqa: RUF012
    tail: Any = Field(default=None, exclude=True)
    """Stored by run formats 1 and 2, and not read."""


class RunManifest(FrozenModel):
    format: int = FORMAT
    created: str
    updated: str | None = None
    """When `zoo update` last took in new readings."""
    versions: dict[str, str]
    source: str | None = None
    """The training file's name. It is shown, and never opened."""
    data_hash: str | None = None
    """The SHA-256 of the training file, or else of the values that were read."""
    demo: bool = False
    pandas: bool = False
    """Whether the data was a pandas table, as its forecasts then are."""
    notes: tuple[str, ...] = ()
    options: dict[str, Any]
    config: ModelConfig = Field(
        validation_alias=AliasChoices("blueprint", "config"), serialization_alias="blueprint"
    )
    summary: Summary
    weight_order: tuple[str, ...] = ()
    """The weights' names in the order of their making. Runs before format 3 lack it."""
