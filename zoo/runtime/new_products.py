"""Forecasts by analogy, for the ids of a plan that have no history.

A new product's size comes from a regression of the other series' log sizes on their id parts and static
columns. It borrows the history of the series most like it, at that size, and the run's model goes on from
there under the product's own plan. Its intervals add the errors that the same method makes on series that
it was not told of.
"""

from dataclasses import dataclass, replace

import numpy as np

from zoo import metrics
from zoo.data.future import Plan
from zoo.data.hierarchy import id_parts
from zoo.data.ingest.rows import Rows
from zoo.data.panel import Panel
from zoo.data.summation import Summation
from zoo.data.windows import Windows
from zoo.messages import InputError, listed
from zoo.runtime.signature import Signature

MIN_OTHERS = 5  # series from which the error of an analogy can be judged at all
FOLDS = 10
BINS = 5  # of a numeric static column
SWEEPS = 5  # of backfitting
MIN_RECENT = 12  # steps over which a series' size is measured, or else two horizons
CHANCES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class NewProducts:
    launches: np.ndarray  # [products]: the first step ahead that the plan has
    errors: np.ndarray  # [products, targets, CHANCES]: quantiles of (actual - forecast) / |forecast|

    def __len__(self) -> int:
        return len(self.launches)

    def gaps(self, point: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
        """How far from each forecast the analogy's error alone would put each quantile."""
        relative = np.apply_along_axis(lambda errors: np.interp(levels, CHANCES, errors), -1, self.errors)
        return np.abs(point)[..., None] * relative.reshape(len(self), 1, *point.shape[2:], len(levels))


def with_new_products(
    signature: Signature, panel: Panel, plan: Plan, horizon: int
) -> tuple[Panel, NewProducts | None]:
    """The panel followed by the plan's new products, each with a borrowed history and `horizon` empty rows.

    A plan of new products alone leaves the others out, where they would need a plan too.
    """
    rows, context = plan.rows, signature.context
    live = panel.take(np.flatnonzero(panel.ends == panel.ends.max())).tail(context)
    ends = Windows(np.arange(len(live)), live.lengths)
    history = ends.gather(live, live.target, context, 0)
    recent = max(2 * signature.horizon, MIN_RECENT)
    sizes = metrics.known_mean(np.abs(history[:, -recent:]), 1)
    selling = np.flatnonzero((sizes > 0).all(axis=1))
    launches = _launches(rows, live, horizon)
    chosen = plan.new[launches[plan.new] < horizon]
    alone = len(plan.new) == len(rows.ids) and bool(signature.table.having("future"))
    if len(late := np.setdiff1d(plan.new, chosen)):
        panel = panel.noting(
            f"Left out {listed(rows.ids[late])}: no history, and no row within the {horizon} steps ahead."
        )
    if not len(chosen):
        return panel, None
    if len(selling) < MIN_OTHERS:
        return panel.noting(
            f"Left out {listed(rows.ids[chosen])}: a series without history is forecast from at least "
            f"{MIN_OTHERS} others, and the data has {len(selling)}."
        ), None
    others, new = live.take(selling), _empty_series(live, rows, chosen, context, horizon)
    theirs, ours = _attributes(others, new)
    if alone and (ours < 0).all():
        raise InputError(
            f"{rows.table.name} is about the series {listed(rows.ids)}, but the history is about "
            f"{listed(panel.ids)}. To forecast new products, list them beside the others."
        )
    errors = np.empty((len(new), history.shape[2], len(CHANCES)))
    shapes, sizes = history[selling] / sizes[selling, None], sizes[selling]
    patterns, pattern_of = np.unique(ours >= 0, axis=0, return_inverse=True)
    for number, known in enumerate(patterns):
        products = np.flatnonzero(pattern_of.ravel() == number)
        column = _most_alike(shapes[:, -recent:], theirs, known)
        peers, group = _groups(theirs, column), _groups(ours[products], column)
        likes = Summation([peers], peers.max() + 1)
        shape = likes.mean(shapes)
        expected = _held_out_sizes(sizes, theirs, known)[:, None] * shape[peers, -recent:]
        factor, errors[products] = _errors(history[selling, -recent:], expected, signature.point)
        size = factor * _sizes(sizes, theirs[:, known], ours[products][:, known])
        new.target.reshape(len(new), context + horizon, -1)[products, :context] = size[:, None] * shape[group]
        _borrow_covariates(new, products, others, likes, group)
    _fill_until_launch(new, rows, chosen, launches[chosen])
    note = f"Forecast {len(new):,} new series from those most like them: {listed(new.ids)}."
    whole = new if alone and not signature.totals else panel.followed_by(new)
    return replace(whole, notes=(*panel.notes, note)), NewProducts(launches[chosen], errors)


def _launches(rows: Rows, live: Panel, horizon: int) -> np.ndarray:
    """For each id of the plan, its first step ahead; `horizon` if it has none before that."""
    ahead = rows.times if rows.counted else live.schema.grid.last_step(live.ends[:1], rows.times)
    launches = np.full(len(rows.ids), horizon)
    np.minimum.at(launches, rows.series[ahead >= 0], ahead[ahead >= 0])
    return launches


def _empty_series(live: Panel, rows: Rows, chosen: np.ndarray, context: int, horizon: int) -> Panel:
    """The new products with their ids and static columns, and nothing else yet."""
    count, size = len(chosen), context + horizon
    new = replace(live, ids=rows.ids[chosen], keys={name: key[chosen] for name, key in rows.keys.items()})
    parts = id_parts(new)
    keys = new.keys if len(new.keys) == len(live.keys) else parts
    covariates, labels = {}, dict(live.labels)
    for column in live.schema.covariates:
        name, cells = column.name, count if column.role == "static" else count * size
        covariates[name] = np.zeros(cells, np.int32) if column.categorical else np.full(cells, np.nan)
        if column.role != "static":
            continue
        texts = parts.get(name)
        if texts is None and name in rows.values:
            covariates[name] = np.fmax.reduceat(rows.values[name], rows.bounds[:-1])[chosen]
            texts = rows.labels[name][covariates[name]] if column.categorical else None
        if texts is not None:
            codes = {label: code for code, label in enumerate(labels[name])}
            covariates[name] = np.array([codes.setdefault(text, len(codes)) for text in texts], np.int32)
            labels[name] = np.array(list(codes), object)
    return replace(
        new,
        keys=dict(zip(live.keys, keys.values(), strict=False)),
        starts=live.schema.grid.advance(np.full(count, live.ends[0]), np.array(-context)),
        offsets=np.arange(count + 1) * size,
        lengths=np.full(count, context),
        target=np.full((count * size, live.target.shape[1]), np.nan),
        present=np.tile(np.arange(size) < context, count),
        covariates=covariates,
        labels=labels,
    )


def _attributes(others: Panel, new: Panel) -> tuple[np.ndarray, np.ndarray]:
    """`[series, columns]` codes for both, with -1 for a value that none of the others has."""
    both = others.followed_by(new)
    columns = dict(id_parts(both))
    for column in both.schema.having("static"):
        values = both.covariates[column.name]
        if column.categorical:
            columns.setdefault(column.name, both.labels[column.name][values])
        elif np.isfinite(values[: len(others)]).any():
            edges = np.nanquantile(values[: len(others)], np.arange(1, BINS) / BINS)
            columns[column.name] = np.where(np.isnan(values), "", np.digitize(values, edges).astype(str))
    coded = []
    for values in columns.values():
        codes = {value: code for code, value in enumerate(sorted(set(values[: len(others)])))}
        ours = [codes.get(value, -1) if value else -1 for value in values[len(others) :]]
        coded.append([*map(codes.get, values[: len(others)]), *ours])
    table = np.array(coded).T.reshape(len(both), -1)
    return table[: len(others)], table[len(others) :]


def _most_alike(shapes: np.ndarray, codes: np.ndarray, known: np.ndarray) -> int | None:
    """The known column whose groups best tell each series' ups and downs, when it is left out of its own."""
    seen = np.isfinite(shapes)
    values, best, least = np.where(seen, shapes, 0), None, np.inf
    overall = values.sum(0) / np.maximum(seen.sum(0), 1)
    for column in None, *np.flatnonzero(known):
        groups = _groups(codes, column)
        likes = Summation([groups], groups.max() + 1)
        sums, counts = likes.sums(values)[groups] - values, likes.sums(seen * 1.0)[groups] - seen
        if (error := np.abs(values - (sums + overall) / (counts + 1))[seen].mean()) < least:
            best, least = column, error
    return best


def _groups(codes: np.ndarray, column: int | None) -> np.ndarray:
    return np.zeros(len(codes), np.int64) if column is None else codes[:, column]


def _sizes(sizes: np.ndarray, codes: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The sizes of series with the `asked` codes, by additive, slightly shrunk effects on the logarithm."""
    logs = np.log(sizes)
    count = max(codes.max(initial=0), asked.max(initial=0)) + 1
    effects, rest = np.zeros((codes.shape[1], count, logs.shape[1])), logs - logs.mean(0)
    for _ in range(SWEEPS):
        for effect, groups in zip(effects, codes.T, strict=True):
            rest += effect[groups]
            effect[:] = Summation([groups], count).sums(rest) / (
                np.bincount(groups, None, count)[:, None] + 1
            )
            rest -= effect[groups]
    found = sum((effect[groups] for effect, groups in zip(effects, asked.T, strict=True)), logs.mean(0))
    return np.broadcast_to(np.exp(found), (len(asked), logs.shape[1]))


def _held_out_sizes(sizes: np.ndarray, codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each series' size as the others would have told it.

    Where the product is new in a column, such as the item, series that share that column are held out
    together. Otherwise the same item in other shops would make the analogy look better than it is.
    """
    unknown = [groups for groups in codes[:, ~known].T if groups.max() >= MIN_OTHERS - 1]
    folds = min(unknown, key=np.max, default=np.arange(len(sizes))) % FOLDS
    found = np.empty_like(sizes)
    for held in (folds == fold for fold in np.unique(folds)):
        found[held] = _sizes(sizes[~held], codes[~held][:, known], codes[held][:, known])
    return found


def _errors(actual: np.ndarray, expected: np.ndarray, point: str) -> tuple[np.ndarray, np.ndarray]:
    """By target: the factor that makes `expected` a median or a mean, and the relative errors after it."""
    factors, errors = [], []
    for truth, guess in zip(np.moveaxis(actual, -1, 0), np.moveaxis(expected, -1, 0), strict=True):
        usable = np.isfinite(truth) & (np.abs(guess) > 0)
        truth, guess = truth[usable], guess[usable]
        by_mean = np.abs(truth).sum() / np.abs(guess).sum()
        factors.append(by_mean if point == "mean" else np.median(np.abs(truth / guess)) or by_mean)
        errors.append(np.quantile((truth - factors[-1] * guess) / np.abs(factors[-1] * guess), CHANCES))
    return np.array(factors), np.array(errors)


def _borrow_covariates(
    new: Panel, products: np.ndarray, others: Panel, likes: Summation, group: np.ndarray
) -> None:
    """Give these products the covariates that went with their borrowed history."""
    context, ends = new.lengths[0], Windows(np.arange(len(others)), others.lengths)
    for column in (column for column in new.schema.covariates if column.role != "static"):
        theirs = ends.gather(others, others.covariates[column.name], context, 0)
        shared = likes.common(theirs) if column.categorical else likes.mean(theirs)
        new.covariates[column.name].reshape(len(new), -1)[products, :context] = shared[group]


def _fill_until_launch(new: Panel, rows: Rows, chosen: np.ndarray, launches: np.ndarray) -> None:
    """Bring each borrowed price to the product's own level, and hold it there until the plan begins.

    Otherwise a dearer product would look like its likes after a steep rise in price.
    """
    context = new.lengths[0]
    before = np.arange(new.sizes[0] - context) < launches[:, None]
    new.present.reshape(len(new), -1)[:, context:] = before
    bounds = rows.bounds
    for column in (column for column in new.schema.having("future") if not column.categorical):
        table = new.covariates[column.name].reshape(len(new), -1)
        for values, series, waiting in zip(table, chosen, before, strict=True):
            past = values[:context]
            planned = rows.values[column.name][bounds[series] : bounds[series + 1]]
            if np.isnan(past).all() or np.isnan(planned).all():
                continue
            if np.nanmin(past) > 0 and (usual := np.nanmedian(planned)) > 0:
                past *= usual / np.clip(usual, np.nanmin(past), np.nanmax(past))
            values[context:][waiting] = np.nanmedian(past)
