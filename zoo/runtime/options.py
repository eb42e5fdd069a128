"""What a user can ask of a forecast."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from zoo.data.options import FileOptions


def _split(given: Any) -> Any:
    parts = given if isinstance(given, list | tuple) else [given]
    texts = [text.strip() for part in parts for text in str(part).split(",")]
    return [] if texts == ["none"] else texts


def _in_order(levels: tuple[float, ...]) -> tuple[float, ...]:
    if len(levels) > 99:
        raise ValueError("at most 99 levels are supported")
    return tuple(sorted(set(levels)))


Levels = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...], BeforeValidator(_split), AfterValidator(_in_order)
]
"""Quantile levels, as numbers or as text such as `0.05,0.95`."""


class ForecastOptions(FileOptions):
    horizon: PositiveInt | None = None
    """Steps to forecast. Beyond the trained horizon, forecasts are fed back in."""
    origin: Any = None
    """Forecast from this earlier time, seeing no target after it."""
    start: Any = None
    """Leave out the forecasts before this time."""
    end: Any = None
    """Forecast up to this time, even past the trained horizon."""
    quantiles: Levels | None = None
    """Levels to give in place of the trained ones, such as 0.05,0.95."""
    components: bool = False
    """Add columns for trend, season, holidays and each covariate, which add up to the forecast."""
    future_query: str | None = Field(default=None, exclude=True)
    """The SQL query to run, if --future-data is a database."""
