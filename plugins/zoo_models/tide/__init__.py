import zoo
from zoo_models.settings import Depth, Dropout, Size


class Settings(zoo.Settings):
    width: Size = 96
    """Units in each layer."""
    layers: Depth = 1
    """Residual blocks in the encoder, and again in the decoder."""
    decoded: Size = 8
    """CovariateEncoder that the decoder gives each step."""
    temporal: Size = 32
    """Hidden units of the temporal decoder."""
    normalise: bool = False
    """Layer normalisation after each block of the encoder and decoder."""
    dropout: Dropout = 0.0
    """Share of units dropped while training."""


MODEL = zoo.Model(
    name="tide",
    summary="A dense encoder and decoder, with each step's covariates fed in last.",
    network="zoo_models.tide.network:TiDE",
    settings=Settings,
    search={"width": (96, 192), "layers": (1, 2), "normalise": (False, True), "dropout": (0.0, 0.1, 0.3)},
    auto=75,
)
