"""The published weights: what they were trained with, where they are, and how to get them."""

import hashlib
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from safetensors import SafetensorError, safe_open

import zoo
from zoo.messages import InputError, log
from zoo.telemetry import import_without_telemetry
from zoo_models.settings import Depth, Size

REPOSITORY = "amazon/chronos-2"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
# The files are pinned, since several of the repository's commits hold the same ones.
SHA256 = {
    CONFIG: "ef1143bfdc9c0376d9a056eefca46cb4b1ec3d0ffacd541ff56feb40fb708031",
    WEIGHTS: "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42",
}

PATCH = 16
MAX_CONTEXT, MAX_HORIZON = 8_192, 1_024
LEVELS = (0.01, *(step / 20 for step in range(1, 20)), 0.99)
ROTARY_BASE, EPSILON = 10_000, 1e-6

BY_HAND = (
    f"copy {CONFIG} and {WEIGHTS} from https://huggingface.co/{REPOSITORY} into a folder, "
    "and add --set weights=FOLDER"
)


class Settings(zoo.Settings):
    weights: Path | None = None
    """A folder with config.json and model.safetensors. By default the published ones are downloaded."""
    width: Size = 768
    """Units in each token. This and the sizes below must be those of the weights."""
    layers: Depth = 12
    """Encoder blocks."""
    heads: Depth = 12
    """Attention heads."""
    head_width: Size = 64
    """Units in each head."""
    hidden: Size = 3_072
    """Units inside each feed-forward layer."""


SIZES = {
    "width": "d_model",
    "layers": "num_layers",
    "heads": "num_heads",
    "head_width": "d_kv",
    "hidden": "d_ff",
}
# Entries of config.json for which the network has no setting.
FIXED = {
    "input_patch_size": PATCH,
    "input_patch_stride": PATCH,
    "output_patch_size": PATCH,
    "time_encoding_scale": MAX_CONTEXT,
    "quantiles": list(LEVELS),
    "use_arcsinh": True,
    "use_reg_token": True,
    "dense_act_fn": "relu",
    "rope_theta": ROTARY_BASE,
    "layer_norm_epsilon": EPSILON,
}


def missing(settings: Settings) -> str | None:
    """What this machine lacks. It never uses the network."""
    if settings.weights:
        lacking = _lacking(settings.weights.expanduser())
        return f"{' and '.join(lacking)} in the folder {settings.weights}" if lacking else None
    if not find_spec("huggingface_hub"):
        return 'its extra (pip install "series-zoo[chronos]")'
    if not _snapshots():
        return "its weights (`zoo train --model chronos` downloads them)"
    return None


def fetch(settings: Settings) -> Path:
    """The file of weights, downloaded if need be, and checked against the settings."""
    if (lack := missing(settings)) and (settings.weights or not find_spec("huggingface_hub")):
        raise InputError(f"The model 'chronos' needs {lack}. To supply the weights yourself, {BY_HAND}.")
    if settings.weights:
        folder = settings.weights.expanduser()
    else:
        folder = next(filter(_is_published, _snapshots()), None) or _download()
    _check(folder, settings)
    return folder / WEIGHTS


def _lacking(folder: Path) -> list[str]:
    return [name for name in SHA256 if not (folder / name).is_file()]


def _snapshots() -> list[Path]:
    """The cached revisions, by the hub's documented layout. Its own look-up would import an HTTP client."""
    root = import_without_telemetry("huggingface_hub.constants").HF_HUB_CACHE
    snapshots = Path(root, f"models--{REPOSITORY.replace('/', '--')}", "snapshots")
    return [folder for folder in sorted(snapshots.glob("*")) if not _lacking(folder)]


def _is_published(folder: Path) -> bool:
    files = {folder / name: wanted for name, wanted in SHA256.items()}
    return all(_sha256(path, path.stat().st_mtime_ns) == wanted for path, wanted in files.items())


@cache
def _sha256(path: Path, modified: int) -> str:
    """A training asks several times, so the hash is kept until the file is `modified` again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download() -> Path:
    hub = import_without_telemetry("huggingface_hub")
    log.info(f"Downloading {REPOSITORY} (478 MB, Apache-2.0 licence) from Hugging Face. This happens once.")
    try:
        for name in SHA256:
            folder = Path(hub.hf_hub_download(REPOSITORY, name)).parent
    except Exception as error:  # Its HTTP client, and so its errors' base, changes between versions.
        raise InputError(
            f"The weights of 'chronos' could not be downloaded ({type(error).__name__}: {error}) "
            f"Without a network, {BY_HAND}."
        ) from None
    if _lacking(folder) or not _is_published(folder):
        raise InputError(
            f"The files in {folder} are not the Chronos-2 that zoo was checked with: their SHA-256 differs. "
            f"If they are damaged, delete {folder.parents[1]} and try again. If {REPOSITORY} has changed and "
            f"you trust it, add --set weights={folder}."
        )
    return folder


def _check(folder: Path, settings: Settings) -> None:
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        config = config | config["chronos_config"]
        safe_open(folder / WEIGHTS, "numpy")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"{folder} holds no readable Chronos-2 model ({type(error).__name__}: {error}). "
            f"To replace it, {BY_HAND}."
        ) from None
    for key, wanted in FIXED.items():
        if config.get(key) != wanted:
            raise InputError(
                f"{folder / CONFIG} has {key} = {config.get(key)!r}, and 'chronos' is built for {wanted!r}. "
                f"Use {REPOSITORY}, or a model fine-tuned from it."
            )
    if changes := [
        f"--set {name}={config.get(key)}"
        for name, key in SIZES.items()
        if config.get(key) != getattr(settings, name)
    ]:
        raise InputError(
            f"The weights in {folder} have other sizes than the settings. Add {' '.join(changes)}."
        )
