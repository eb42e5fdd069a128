"""Planning for memory: how many windows to work on at once, and what to refuse before it is tried."""

from zoo.messages import InputError
from zoo.runtime.signature import Signature
from zoo.training.options import TrainOptions

# A cell is one number of one step, and takes some 40 bytes with its copies and its gradient.
CELLS_AT_ONCE = 24_000_000
CELLS_A_TARGET, CELLS_A_COVARIATE = 12, 4
BYTES_A_WEIGHT = 32  # float32: itself, its gradient, two moments, and four copies for early stopping
TENSORFLOW_GB = 1.0
MAX_COVARIATES = 500  # each is an input of its own, and tracing takes minutes for thousands


def windows_at_once(signature: Signature) -> int:
    """The most windows in a batch, so that a long horizon or context costs time and not memory."""
    table = signature.table
    cells = CELLS_A_TARGET * len(table.targets) + CELLS_A_COVARIATE * len(signature.inputs)
    return max(2, CELLS_AT_ONCE // (cells * (signature.context + signature.horizon)))


def check_covariates(count: int) -> None:
    if count > MAX_COVARIATES:
        raise InputError(
            f"There are {count:,} covariates, and the limit is {MAX_COVARIATES}: they would take about "
            f"{TENSORFLOW_GB + count / 200:.0f} GB. Name fewer, or make the columns series with --wide."
        )


def check_weights(count: int, options: TrainOptions) -> None:
    needed = TENSORFLOW_GB + count * BYTES_A_WEIGHT / 2**30
    if needed > options.max_memory:
        raise InputError(
            f"This {options.model} has {count / 1e6:,.0f} million weights, and training it would take about "
            f"{needed:.1f} GB, and the limit is {options.max_memory:g}. Make it smaller with --set, "
            "or raise --max-memory."
        )
