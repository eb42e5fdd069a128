"""Weights and temperature scaling for several models' out-of-fold logits. Arrays are `[cases, width]`."""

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
    """A softmax of the losses. It is nearly even on a few dozen cases, which cannot tell models apart."""
    shares = softmax(-losses * np.sqrt(cases))
    shares = np.where(shares >= min(MIN_SHARE, shares.max()), shares, 0)
    return shares / shares.sum()


def _calibrate(logits: np.ndarray, wanted: np.ndarray, prior: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Temperature scaling, corrected for unbalanced classes: the factor, the offset and the log loss."""
    # Label smoothing by Laplace's rule, so that a fold without errors does not give a probability of 1.
    soft = wanted + (1 / wanted.shape[1] - wanted) * 2 / (len(wanted) + 2)
    unit, log_prior = logits.std(axis=1).mean() + 1e-9, np.log(prior) - np.log(prior).mean()
    terms = np.stack(np.broadcast_arrays(logits / unit, log_prior), axis=-1)
    found, ridge = np.zeros(2), np.diag([1e-3, 0.3]) / len(wanted)

    def loss(weights: np.ndarray) -> float:
        return (
            -(soft * np.log(softmax(terms @ weights) + 1e-300)).sum(1).mean() + weights @ ridge @ weights / 2
        )

    for _ in range(30):  # Newton's method, with a line search
        probabilities = softmax(terms @ found)
        centred = terms - np.einsum("nc,nck->nk", probabilities, terms)[:, None]
        gradient = np.einsum("nc,nck->k", probabilities - soft, terms) / len(wanted) + ridge @ found
        hessian = np.einsum("nc,ncj,nck->jk", probabilities, centred, centred) / len(wanted) + ridge
        step = np.linalg.solve(hessian, gradient)
        # The factor stays positive: logits that did worse than chance are ignored, and never inverted.
        found = min(
            (np.maximum(found - size * step, [1e-6, -np.inf]) for size in (0, 0.03, 0.3, 1)), key=loss
        )
    return found[0] / unit, found[1] * log_prior, loss(found)
