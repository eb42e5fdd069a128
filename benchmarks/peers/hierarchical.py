"""hierarchicalforecast's side of `benchmarks.totals`: AutoETS, with each of its reconcilers and intervals.

python -m benchmarks.peers.hierarchical DATA aus_retail
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd
from hierarchicalforecast.core import HierarchicalReconciliation
from hierarchicalforecast.methods import BottomUp, MinTrace
from hierarchicalforecast.utils import aggregate
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

from benchmarks.hierarchies import HIERARCHIES


def main(folder: str, name: str) -> None:
    case = HIERARCHIES[name]
    table = case.read(Path(folder))
    methods = {"bottom-up": BottomUp()} | {
        method: MinTrace(method) for method in ("ols", "wls_struct", "wls_var", "mint_shrink")
    }
    forecasts, seconds = defaultdict(list), defaultdict(float)
    for history, _ in case.splits(table):
        # Its matrices need every series at every time, and its ids are joined by slashes.
        history = history[history.ds >= history.groupby(list(case.ids)).ds.min().max()].assign(total="*")
        history[list(case.ids)] = history[list(case.ids)].apply(lambda ids: ids.str.replace("/", "|"))
        started = time.process_time()
        series, summing, tags = aggregate(history, [["total", *kept] for kept in case.levels.values()])
        model = StatsForecast([AutoETS(season_length=case.season)], freq=case.freq)
        base = model.forecast(df=series, h=case.horizon, level=[80], fitted=True)
        fitted, fitting = model.forecast_fitted_values(), time.process_time() - started
        keys = {
            unique_id: dict(zip(kept, unique_id.split("/")[1:], strict=True))
            for kept, unique_ids in zip(case.levels.values(), tags.values(), strict=True)
            for unique_id in unique_ids
        }
        ids = pd.DataFrame(list(keys.values()), list(keys)).apply(lambda ids: ids.str.replace("|", "/"))
        for method, reconciler in methods.items():
            for intervals in "normality", "bootstrap":
                started = time.process_time()
                try:
                    found = HierarchicalReconciliation([reconciler]).reconcile(
                        Y_hat_df=base,
                        Y_df=fitted,
                        S_df=summing,
                        tags=tags,
                        level=[80],
                        intervals_method=intervals,
                    )
                except Exception as error:
                    print(f"{method} with {intervals} failed: {error}", file=sys.stderr)
                    continue
                seconds[method, intervals] += fitting + time.process_time() - started
                point = min((column for column in found if column.startswith("AutoETS/")), key=len)
                columns = {point: "forecast", f"{point}-lo-80": "q0.1", f"{point}-hi-80": "q0.9"}
                rows = found[list(columns)].rename(columns=columns).clip(lower=0).assign(ds=found.ds)
                forecasts[method, intervals].append(
                    rows.assign(key=found.unique_id).join(ids.fillna("*"), on="key")
                )
    for key, parts in forecasts.items():
        about = {"method": " ".join(key), "cpu_seconds": round(seconds[key], 1)}
        print(json.dumps(about | case.figures(table, pd.concat(parts))))


if __name__ == "__main__":
    main(*sys.argv[1:])
