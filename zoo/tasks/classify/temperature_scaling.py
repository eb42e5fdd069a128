"""From what several models said of held-out cases to one calibrated answer. Arrays are `[cases, width]`."""

import numpy as np

MIN_SHARE = 0.1  # a model that earns less is not worth its size and time


def pool(logits: list[np.ndarray], wanted: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A factor for each model's logits, and an offset. `prior` is each class's share of the cases."""
    if wanted.shape[1] == 1:
        errors = np.array([np.mean((one - wanted) ** 2) for one in logits])
        return _shares(np.log(errors + 1e-12) / 2, len(wanted)), np.zeros(1)
    fits = [_calibrate(one, wanted, prior) for one in logits]
    factors = np.array([factor for factor, _, _ in fits])
    factors *= _shares(np.array([loss for _, _, loss in fits]), len(wanted))
    factor, offset, _ = _calibrate(np.tensordot(factors, logits, 1), wanted, prior)
    return factor * factors, offset


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def _shares(losses: np.ndarray, cases: int) -> np.ndarray:
    """About equal on a few dozen cases, which cannot tell models apart, and more decided on many."""
    shares = softmax(-losses * np.sqrt(cases))
    shares = np.where(shares >= min(MIN_SHARE, shares.max()), shares, 0)
    return shares / shares.sum()


def _calibrate(logits: np.ndarray, wanted: np.ndarray, prior: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Temperature scaling, corrected for unbalanced classes: the factor, the offset and the log loss."""
    # The rule of succession: no run of right answers makes the next one certain.
    soft = wanted + (1 / wanted.shape[1] - wanted) * 2 / (len(wanted) + 2)
    unit, lean = logits.std(axis=1).mean() + 1e-9, np.log(prior) - np.log(prior).mean()
    terms = np.stack(np.broadcast_arrays(logits / unit, lean), axis=-1)
    found, damping = np.zeros(2), np.diag([1e-3, 0.3]) / len(wanted)

    def loss(weights: np.ndarray) -> float:
        return (
            -(soft * np.log(softmax(terms @ weights) + 1e-300)).sum(1).mean()
            + weights @ damping @ weights / 2
        )

    for _ in range(30):  # Newton's method, going as much of each step as helps most
        chances = softmax(terms @ found)
        centred = terms - np.einsum("nc,nck->nk", chances, terms)[:, None]
        slope = np.einsum("nc,nck->k", chances - soft, terms) / len(wanted) + damping @ found
        curvature = np.einsum("nc,ncj,nck->jk", chances, centred, centred) / len(wanted) + damping
        step = np.linalg.solve(curvature, slope)
        # Evidence that was worse than none on a few cases is ignored, never turned round.
        found = min(
            (np.maximum(found - size * step, [1e-6, -np.inf]) for size in (0, 0.03, 0.3, 1)), key=loss
        )
    return found[0] / unit, found[1] * lean, loss(found)
