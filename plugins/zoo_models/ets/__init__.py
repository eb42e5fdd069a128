from typing import Literal

import zoo


class Settings(zoo.Settings):
    trend: Literal["auto", "none", "damped", "linear"] = "auto"
    """The kind of trend. With auto, each window weighs all three."""
    form: Literal["auto", "additive", "multiplicative"] = "auto"
    """Whether season and errors grow with the level. A window that is not all positive is additive."""


MODEL = zoo.Model(
    name="ets",
    summary="Exponential smoothing of level, trend and season, fitted to each window. Needs no training.",
    network="zoo_models.ets.network:ETS",
    settings=Settings,
    search={"trend": ("auto", "none", "damped"), "form": ("auto", "additive")},
    uses=(),
    tasks=("forecast",),
    defaults={"anchor": "none", "skip": False, "calendar": False},
    context=lambda horizon, cycles: min(1_000, max(240, 10 * cycles[0], 4 * horizon)),
    auto=100,
    portfolio=((1.25, {}),),
)
