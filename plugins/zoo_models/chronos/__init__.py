import zoo
from zoo_models.chronos import checkpoint
from zoo_models.chronos.checkpoint import Settings

MODEL = zoo.Model(
    name="chronos",
    summary="Chronos-2, pretrained by Amazon: it forecasts with no training.",
    network="zoo_models.chronos.network:Chronos",
    settings=Settings,
    uses=("past", "future"),
    tasks=("forecast",),
    multivariate=True,
    defaults={
        "steps": 0,
        "learning_rate": 1e-5,
        "batch_size": 8,
        "max_memory": 6,
        "anchor": "none",
        "skip": False,
        "despike": False,
        "calendar": False,
    },
    context=2_048,
    auto=130,
    portfolio=((10, {}),),
    pretrained=True,
    missing=checkpoint.missing,
    fetch=checkpoint.fetch,
    validation_values=200_000,
)
