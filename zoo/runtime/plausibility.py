"""Values in `run.json` that no training writes. Its checksum shows damage, but anyone can make that fit."""

from zoneinfo import ZoneInfo

from zoo.data.timeline.zones import DAY
from zoo.messages import InputError
from zoo.runtime.config import ModelConfig
from zoo.runtime.signature import Signature

MAX_STEPS = 1_000_000  # well past the longest window that training allows
MAX_STRIDE = 1_000 * 366 * DAY


def absurd_part(config: ModelConfig) -> str | None:
    """The name of the first setting that is out of all range."""
    table, grid = config.table, config.table.grid
    columns = [*table.targets, *(covariate.name for covariate in table.covariates)]
    plausible = {
        "horizon": _are_steps(config.horizon, config.block),
        "seasons": config.seasons and _are_steps(*config.seasons),
        "context": _are_steps(*(size for one in config.members for size in (one.context, one.tokens))),
        "members": config.members or config.alarm,
        "levels": list(config.levels) == sorted({level for level in config.levels if 0 < level < 1}),
        "columns": table.targets and len(set(columns)) == len(columns),
        "inputs": config.history or (table.having("future") and not config.label),
        "classes": not config.label or len(set(config.label.classes)) == len(config.label.classes),
        "step": grid.stride <= MAX_STRIDE,
        "zone": _is_zone(grid.zone),
    }
    return next((name for name, fine in plausible.items() if not fine), None)


def require_same_tensors(described: Signature, graph: Signature) -> None:
    """Stop unless `run.json` describes the graph that is stored beside it."""

    def outline(signature: Signature) -> object:
        tensors = [(tensor.name, tensor.shape) for tensor in (*signature.inputs, *signature.outputs)]
        return tensors, signature.context, signature.levels

    if outline(described) != outline(graph):
        raise InputError(
            "This run is damaged: its run.json describes another graph than its model.onnx. "
            "Restore it from a copy, or train again."
        )


def _are_steps(*counts: int) -> bool:
    return all(1 <= count <= MAX_STEPS for count in counts)


def _is_zone(name: str | None) -> bool:
    try:
        return name is None or bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False
