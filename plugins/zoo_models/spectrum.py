"""The autocovariance of series with trends and cycles, fitted to their periodogram.

It is a sum of simple kernels with non-negative weights. The weights maximise the debiased Whittle likelihood
(Sykulski et al. 2019) of the step-to-step changes, which takes gaps into account exactly.
"""

from collections.abc import Iterator, Sequence

import numpy as np

ITERATIONS = 150
TAPERED = 0.1  # of a window, at each end
# After how many of its periods a cycle's shape has changed: for the season, and for a longer cycle.
SEASON_MEMORIES, CYCLE_MEMORIES = (1, 3, 10, 100), (4, 30)
BAND = 1.6  # harmonics within this ratio of one another share a weight


def fitted_autocovariance(
    values: np.ndarray, known: np.ndarray, cycles: Sequence[int], lags: int
) -> np.ndarray:
    """Up to `lags`, which exceeds the length of the windows. These are `[windows, steps]`, in any units."""
    kernels = np.array(list(_kernels(lags, cycles)))
    periodogram, overlap = _periodogram(np.diff(values), known[:, 1:] * known[:, :-1])
    if not periodogram.any():
        return np.exp(-np.arange(lags) / (8 * lags))  # nearly a random walk
    steps = np.arange(len(overlap))
    of_changes = (2 * kernels[:, steps] - kernels[:, steps + 1] - kernels[:, abs(steps - 1)]) * overlap
    spectra = np.maximum(2 * np.fft.rfft(of_changes).real - of_changes[:, :1], 1e-12)
    weights = 0.1 / spectra.mean(1) / len(spectra)
    for _ in range(ITERATIONS):  # multiplicative updates, as in non-negative matrix factorisation
        expected = weights @ spectra
        weights *= (spectra @ (periodogram / expected**2)) / (spectra @ (1 / expected))
    return weights @ kernels


def _kernels(lags: int, cycles: Sequence[int]) -> Iterator[np.ndarray]:
    """Noise; rough and smooth drifts (Matérn 1/2 and 3/2) of many lengths; and cycles that slowly change."""
    lag = np.arange(lags)
    yield 1.0 * (lag == 0)
    for length in np.geomspace(1, 8 * lags, 1 + int(np.log(8 * lags))):
        yield np.exp(-lag / length)
        yield (1 + lag / length) * np.exp(-lag / length)
    for shorter, cycle in zip((1, *cycles), cycles, strict=False):
        for harmonics in _bands(cycle, shorter):
            wave = np.cos(2 * np.pi * np.outer(np.arange(cycle), harmonics) / cycle).mean(1)[lag % cycle]
            for memory in SEASON_MEMORIES if shorter == 1 else CYCLE_MEMORIES:
                yield wave * np.exp(-lag / (memory * cycle))


def _bands(cycle: int, shorter: int) -> list[np.ndarray]:
    """A cycle's harmonics in groups. Those of a week lie around the day's, and are grouped as those are."""
    harmonics = places = np.arange(1, cycle // 2 + 1)
    if shorter > 1:
        harmonics = harmonics[harmonics % (cycle // shorter) > 0]
        places = np.maximum(harmonics * shorter / cycle + 0.5, 0.9)
    band = np.round(np.log(places) / np.log(BAND))
    return [harmonics[band == one] for one in np.unique(band)]


def _periodogram(changes: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean over the windows, each in its own units; and how far their tapers overlap at each lag."""
    sizes = np.sqrt(np.sum(known * changes**2, 1) / np.maximum(known.sum(1), 1))
    changes, known = changes[sizes > 0] / sizes[sizes > 0, None], known[sizes > 0]
    if not len(changes):
        return np.zeros(1), np.zeros(1)
    steps = np.arange(length := changes.shape[1])
    from_an_end = np.minimum(steps - known.argmax(1)[:, None], length - 1 - steps) + 0.5
    tapers = known * np.minimum(1, from_an_end / (TAPERED * known.sum(1, keepdims=True)))
    overlap = np.fft.irfft(np.mean(np.abs(np.fft.rfft(tapers, 2 * length)) ** 2, 0))[:length]
    return np.mean(np.abs(np.fft.rfft(changes * tapers)) ** 2, 0) / overlap[0], overlap / overlap[0]
