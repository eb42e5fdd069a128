from pydantic import Field

import zoo
from zoo_models.settings import Dropout, Patched


class Settings(Patched):
    kernel: int = Field(2, ge=2, le=16)
    """Tokens that each convolution spans."""
    dropout: Dropout = 0.0
    """Share of units dropped while training."""


MODEL = zoo.Model(
    name="tcn",
    summary="Residual blocks of dilated causal convolutions.",
    network="zoo_models.tcn.network:TCN",
    settings=Settings,
    search={"width": (32, 64, 128), "kernel": (2, 3), "dropout": (0.0, 0.1, 0.2)},
    defaults={"learning_rate": 0.008},
    auto=120,
    portfolio=((3, {}),),
)
