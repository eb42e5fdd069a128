"""What a user can ask of a forecast."""

from typing import Any

from pydantic import PositiveInt

from zoo.data.options import FileOptions


class ForecastOptions(FileOptions):
    horizon: PositiveInt | None = None
    """Steps to forecast. Beyond the trained horizon, forecasts are fed back in."""
    origin: Any = None
    """Forecast from this earlier time, seeing no target after it."""
    start: Any = None
    """Leave out the forecasts before this time."""
    end: Any = None
    """Forecast up to this time, even past the trained horizon."""
