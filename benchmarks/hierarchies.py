"""The hierarchies that `benchmarks.totals` and its peer forecast, and how both are scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class Hierarchy:
    name: str
    ids: tuple[str, ...]
    totals: tuple[str, ...]
    freq: str
    horizon: int
    season: int
    windows: int = 1
    future: tuple[str, ...] = ()

    @property
    def levels(self) -> dict[str, list[str]]:
        """The id columns of each level, from the grand total to the bottom."""
        return {"total": []} | {name: name.split("/") for name in (*self.totals, "/".join(self.ids))}

    def read(self, folder: Path, back: int = 0) -> pd.DataFrame:
        """Without the last `back` test periods, so that choices can be made on earlier ones."""
        table = pd.read_parquet(folder / f"{self.name}.parquet").rename(columns={"unique_id": "sku"})
        times = np.unique(table.ds)
        table = table[table.ds <= times[-1 - back * self.windows * self.horizon]]
        return table[[*self.ids, "ds", "y", *self.future]].astype({"y": float} | dict.fromkeys(self.ids, str))

    def splits(self, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """For each test window, the history and the plan."""
        times = np.unique(table.ds)
        for ahead in times[-self.windows * self.horizon :].reshape(self.windows, -1):
            yield table[table.ds < ahead[0]], table[table.ds.isin(ahead)].drop(columns="y")

    def summed(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        """Every level's sums of the bottom rows, with `*` in the id columns that are summed over."""
        sums = (
            table.groupby([*kept, "ds"], as_index=False)[columns].sum().assign(level=name)
            for name, kept in self.levels.items()
        )
        return pd.concat(sums).fillna(dict.fromkeys(self.ids, "*"))

    def score(self, table: pd.DataFrame, forecast: pd.DataFrame) -> pd.DataFrame:
        """By level. Each series' errors are divided by its mean change over a season in training."""
        ids, actual = list(self.ids), self.summed(table, ["y"])
        past = actual[actual.ds < forecast.ds.min()]
        scales = past.assign(scale=past.groupby(ids).y.diff(self.season).abs()).groupby(ids).scale.mean()
        rows = actual[actual.ds >= forecast.ds.min()].join(scales[scales > 0], on=ids, how="inner")
        forecast = forecast.drop(columns="level", errors="ignore").astype({"ds": rows.ds.dtype})
        rows = rows.merge(forecast, on=[*ids, "ds"], how="left", validate="1:1")
        assert rows.forecast.notna().all(), "the forecast does not cover the test set"
        misses = {level: rows.y - rows.get(f"q{level}", rows.forecast) for level in QUANTILES}
        losses = [2 * np.maximum(level * miss, (level - 1) * miss) for level, miss in misses.items()]
        rows["loss"] = sum(losses) / len(losses) / rows.scale
        rows["rmsse"] = ((rows.y - rows.forecast) / rows.scale) ** 2
        rows["coverage"] = rows.y.between(rows["q0.1"], rows["q0.9"])
        levels = rows.groupby("level", sort=False)
        found = levels[["loss", "rmsse", "coverage"]].mean()
        return found.assign(rmsse=np.sqrt(found.rmsse), points=levels.size())

    def figures(self, table: pd.DataFrame, forecast: pd.DataFrame) -> dict[str, object]:
        found = self.score(table, forecast)
        by_level = {f"{name}_by_level": found[name].round(3).to_dict() for name in ("loss", "coverage")}
        return {"case": self.name, **found[["loss", "rmsse"]].mean().round(4).to_dict(), **by_level}


HIERARCHIES = {
    case.name: case
    for case in (
        Hierarchy(
            "aus_tourism_regions",
            ("state", "region", "purpose"),
            ("state", "purpose", "state/region", "state/purpose"),
            *("QS", 8, 4),
        ),
        Hierarchy("aus_retail", ("state", "industry"), ("state", "industry"), "MS", 12, 12, windows=2),
        Hierarchy(
            "grocery_skus",
            ("department", "category", "sku"),
            ("department", "department/category"),
            *("D", 28, 7),
            future=("display", "mailer"),
        ),
    )
}
