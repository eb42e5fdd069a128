"""The built-in anomaly detector."""

from pydantic import Field

import zoo


class MixtureSettings(zoo.Settings):
    components: int = Field(12, ge=1, le=256)
    """Gaussians for each length of stretch."""


DETECTORS = [
    zoo.Detector(
        name="mixture",
        summary="The distance from a Gaussian mixture of normal stretches.",
        method="zoo_models.mixture:Mixture",
        settings=MixtureSettings,
    )
]
