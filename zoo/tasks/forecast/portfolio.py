"""The models that `auto` may use, as their plugins declare them. This loads no TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from zoo.data.panel import Panel
from zoo.messages import InputError, listed, log
from zoo.plugin.contract import Model
from zoo.plugin.registry import registry
from zoo.runtime.config import ModelConfig
from zoo.training.options import TrainOptions

OTHER_SHARE = 2.0  # the prior weight of a model outside the portfolio
ALWAYS_TRIED = 90  # the rank from which such a model is tried with the portfolio
SHORT = 3_000  # readings, below which a pretrained model usually helps most


@dataclass(frozen=True)
class Candidate:
    """One model with its options, and the weight that it has in the ensemble before any evidence."""

    label: str
    options: TrainOptions
    share: float

    def varied(self, changes: Mapping[str, Any], given: TrainOptions, seed: int) -> "Candidate":
        """This candidate with those of the `changes` that the user has not overruled."""
        changes = {name: value for name, value in changes.items() if name not in given.model_fields_set}
        label = ", ".join([self.label, *(f"{name} {value}" for name, value in changes.items())])
        return replace(self, label=label, options=self.options.replace(**changes, seed=seed))


@dataclass(frozen=True)
class Portfolio:
    first: list[Candidate]  # always tried
    others: list[Candidate]  # tried where more time pays, in this order


def portfolio_for(panel: Panel, config: ModelConfig, options: TrainOptions) -> Portfolio:
    models = [model for model in registry().models.usable() if model.auto and options.task in model.tasks]
    pretrained = [model.name for model in models if model.pretrained]
    if pretrained and not options.pretrained and config.history and panel.lengths.sum() < SHORT:
        log.info(f"The data is short. --pretrained may lower the error, by downloading {listed(pretrained)}.")
    first, others = list[Candidate](), list[Candidate]()
    for model in sorted(models, key=lambda model: -model.auto):
        if _is_usable(model, config, options):
            early = model.portfolio or model.auto >= ALWAYS_TRIED
            (first if early else others).extend(_candidates(model, config, options))
    if not first and not others:
        raise InputError("No installed model offers itself to auto. Name one with --model.")
    return Portfolio(first or others[:1], others if first else others[1:])


def _is_usable(model: Model, config: ModelConfig, options: TrainOptions) -> bool:
    if not config.history and ("future" not in model.uses or model.pretrained):
        return False
    if not model.pretrained:
        return not model.missing(model.settings())
    if options.pretrained:
        model.fetch(model.settings())
    return options.pretrained


def _candidates(model: Model, config: ModelConfig, given: TrainOptions) -> list[Candidate]:
    options = given.replace(model=model.name).over(model.defaults)
    if model.defaults.get("steps") == 0:  # a budget of steps is meant for the networks, not for fine-tuning
        options = options.replace(steps=0)
    # The exponential of a mean of logarithms is no mean.
    takes_logs = config.history and config.point == "median" and all(config.nonnegative)
    found: dict[str, Candidate] = {}
    for share, changes in model.portfolio or ((OTHER_SHARE, {}),):
        allowed = {name: value for name, value in changes.items() if takes_logs or value != "log"}
        candidate = Candidate(model.name, options, share).varied(allowed, given, given.seed)
        same = found.get(candidate.label)
        found[candidate.label] = replace(candidate, share=share + same.share) if same else candidate
    return list(found.values())
