from pydantic import Field

import zoo

MAX_CONTEXT = 6_500


class Settings(zoo.Settings):
    trees: int = Field(150, ge=1, le=5_000)
    """Trees for the point forecast, at most. Short data gets fewer, and each side of the interval a third."""
    leaves: int = Field(31, ge=2, le=255)
    """Leaves of a tree, at most."""
    depth: int = Field(7, ge=1, le=16)
    """Splits from a tree's root to a leaf, at most."""
    rate: float = Field(0.1, gt=0, le=1)
    """The share of each tree that is added."""
    rows: int = Field(40_000, ge=100, le=10_000_000)
    """Pairs of an origin and a step to learn from, at most."""


def context(horizon: int, cycles: tuple[int, ...]) -> int:
    """Eight of each cycle, or three of one as long as a year, and a little more to compare with."""
    longest, main = cycles[-1], cycles[0]
    wanted = max(
        3 * longest + 4 * main if longest > 200 else 8 * longest, 16 * min(main, 24), 4 * horizon, 48
    )
    return min(wanted, max(MAX_CONTEXT, 2 * main))


MODEL = zoo.Model(
    name="gbdt",
    summary="Gradient-boosted trees on seasonal lags, the calendar and the covariates.",
    network="zoo_models.gbdt.network:BoostedTrees",
    settings=Settings,
    search={"trees": (75, 150, 400), "leaves": (15, 31, 63), "rate": (0.05, 0.1)},
    tasks=("forecast",),
    defaults={"anchor": "none", "skip": False},
    context=context,
    auto=110,
    portfolio=((4.5, {}),),
)
