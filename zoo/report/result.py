"""What the results of `backtest`, `compare`, `score` and the rest have in common."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """Gives its `figures()`, writes a `report(path)`, draws a `plot()`, and shows itself in a notebook."""

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def _page(self) -> bytes: ...

    @abstractmethod
    def _draw(self, path: str | Path | None) -> "Figure": ...

    def report(self, path: str | Path) -> Path:
        """Write a self-contained HTML page, and return its path."""
        from zoo.report.page import write_page

        write_page(self._page(), path)
        return Path(path)

    @overload
    def plot(self, path: None = None) -> "Figure": ...

    @overload
    def plot(self, path: str | Path) -> Path: ...

    def plot(self, path: str | Path | None = None) -> "Figure | Path":
        """Draw in a PNG, SVG or PDF file and return its path; without one, return the matplotlib figure."""
        figure = self._draw(path)
        return figure if path is None else Path(path)

    def _repr_html_(self) -> str:
        from zoo.report.page import as_iframe

        return as_iframe(self._page())
