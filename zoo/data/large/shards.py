"""A large Parquet table as shards of whole series, however its rows are spread over the files."""

import io
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from zoo.data.ingest.files.parquet import ParquetSet
from zoo.data.ingest.frames import PolarsTable

ROWS = 2_000_000  # in a batch, and about as many in a shard
# Helper columns, under names that no table has.
_ROW, _COUNT, _FIRST, _LAST, _SHARD = (f"\0{name}" for name in ("row", "count", "first", "last", "shard"))


class Shard(PolarsTable):
    """Counts its rows as the whole table does."""

    def __init__(self, frame: pl.DataFrame, name: str) -> None:
        super().__init__(frame.drop(_ROW), name)
        self.places = frame[_ROW]

    def where(self, row: int) -> str:
        return super().where(self.places[int(row)])


def shards(files: ParquetSet, ids: Sequence[str], name: str) -> Iterator[Shard]:
    """Series come in the order of their ids. Rows that must wait long go to disk meanwhile."""
    ids, plan = list(ids), _plan(files, list(ids))
    ready = np.maximum.accumulate(
        plan.group_by(_SHARD).agg(pl.col(_LAST).max()).sort(_SHARD)[_LAST].to_numpy()
    )
    waiting: dict[int, list[pl.DataFrame | tuple[int, int]]] = defaultdict(list)
    with tempfile.TemporaryFile() as disk:

        def put_away(piece: pl.DataFrame) -> tuple[int, int]:
            return disk.seek(0, io.SEEK_END), disk.write(piece.write_ipc(None, compression="lz4").getbuffer())

        def fetch(start: int, size: int) -> pl.DataFrame:
            disk.seek(start)
            return pl.read_ipc(disk.read(size))

        for number, batch in enumerate(files.batches(ROWS)):
            near = plan.filter(pl.col(_FIRST) <= number, pl.col(_LAST) >= number).drop(_FIRST, _LAST)
            batch = batch.with_columns(pl.int_range(number * ROWS, number * ROWS + len(batch)).alias(_ROW))
            batch = batch.join(near, ids, "left", nulls_equal=True, maintain_order="left")
            for (shard,), piece in batch.partition_by(_SHARD, as_dict=True, include_key=False).items():
                waiting[shard].append(piece if ready[shard] <= number + 2 else put_away(piece))
            for shard in np.flatnonzero(ready == number):
                pieces = [fetch(*one) if isinstance(one, tuple) else one for one in waiting.pop(int(shard))]
                yield Shard(pl.concat(pieces, rechunk=True), name)


def _plan(files: ParquetSet, ids: list[str]) -> pl.DataFrame:
    """For each series: its shard, and the first and last batch that it has rows in."""

    def merged(tallies: list[pl.DataFrame]) -> pl.DataFrame:
        totals = pl.col(_COUNT).sum(), pl.col(_FIRST).min(), pl.col(_LAST).max()
        return pl.concat(tallies).group_by(ids, maintain_order=True).agg(totals)

    tallies: list[pl.DataFrame] = []
    for number, batch in enumerate(files.batches(ROWS, ids)):
        tally = batch.group_by(ids, maintain_order=True).agg(pl.len().cast(pl.Int64).alias(_COUNT))
        tallies.append(tally.with_columns(pl.lit(number).alias(_FIRST), pl.lit(number).alias(_LAST)))
        if sum(map(len, tallies)) > 2 * len(tallies[0]):
            tallies = [merged(tallies)]
    # A short last shard might not show the table's frequency, so the rows are dealt out evenly.
    total, before = sum(files.heights), pl.col(_COUNT).cum_sum() - pl.col(_COUNT)
    shard = (before * math.ceil(total / ROWS) // total).rle_id()
    plan = merged(tallies)
    names = PolarsTable(plan)
    order = np.lexsort([names.coded(name).in_order().codes for name in reversed(ids)])
    return plan[order].with_columns(shard.alias(_SHARD)).drop(_COUNT)
