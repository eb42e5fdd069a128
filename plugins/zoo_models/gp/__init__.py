import zoo


def context(horizon: int, cycles: tuple[int, ...]) -> int:
    return min(3_600, max(8 * cycles[-1], 8 * horizon, 100))


MODEL = zoo.Model(
    name="gp",
    summary="A Gaussian process of trends and changing seasons, fitted to the spectrum in a moment.",
    network="zoo_models.gp.network:GaussianProcess",
    uses=(),
    tasks=("forecast",),
    defaults={"anchor": "none", "skip": False, "calendar": False},
    context=context,
    auto=105,
    portfolio=((2.5, {"scaling": "log"}),),
)
