"""R-hat and effective sample sizes, from ranks, as in Stan and ArviZ (Vehtari and others, 2021)."""

import numpy as np
from scipy.special import ndtri

from skerry.models.core.arrays import Floats


def diagnostics(draws: Floats) -> tuple[float, float, float]:
    """Return R-hat and the bulk and tail sizes of (chains, draws). NaN if no chain has moved."""
    half = draws.shape[1] // 2
    split = np.vstack([draws[:, :half], draws[:, -half:]])
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - np.median(split)))
    with np.errstate(all="ignore"):
        tails = [_size(1.0 * (split <= end)) for end in np.quantile(draws, [0.05, 0.95])]
        return float(np.max([_rhat(bulk), _rhat(folded)])), _size(bulk), float(np.min(tails))


def _normal_scores(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[places].reshape(values.shape)
    return np.asarray(ndtri((ranks - 3 / 8) / (values.size + 1 / 4)))


def _variances(chains: Floats) -> tuple[np.float64, np.float64]:
    """Return that within the chains, and an estimate of the posterior's."""
    return chains.var(axis=1, ddof=1).mean(), chains.var(axis=1).mean() + chains.mean(axis=1).var(
        ddof=1
    )


def _rhat(chains: Floats) -> float:
    within, whole = _variances(chains)
    return float(np.sqrt(whole / within))


def _size(chains: Floats) -> float:
    """Sum the autocorrelations in pairs, for as long as those stay positive and fall (Geyer)."""
    length, (within, whole) = chains.shape[1], _variances(chains)
    if not whole > 0:
        return np.nan
    power = np.abs(np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length)) ** 2
    correlations = 1 - (within - np.fft.irfft(power.mean(axis=0))[:length] / length) / whole
    correlations[0] = 1.0
    pairs = correlations[: length - length % 2].reshape(-1, 2).sum(axis=1)
    last = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + max(correlations[2 * last], 0.0)
    return float(chains.size / max(time, 1 / np.log10(chains.size)))
