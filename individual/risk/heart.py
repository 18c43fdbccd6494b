"""The 202 heart-rate features of Uwakwe et al. (2025), from one window."""

import numpy as np
from scipy.fft import dct

from longcast._individual.risk.vmd import MODES, decompose
from longcast._individual.risk.windows import DAYS, PER_DAY

SIGNAL_TERMS, ENVELOPE_TERMS = 45, 13
DENSITY_POINTS = 128
MIN_CHANCE = 1e-10  # keeps the divergence finite where one day never comes near another


def _rhythm(term: int) -> str:
    return f"{2 * DAYS / term:.3g}-day rhythm" if term else "level"


_MODE_STATISTICS = ("mean", "variance", "skewness", "kurtosis", "frequency", "correlation")
# Each feature's name, and words for it.
FEATURES = {
    "mean_nn": "mean beat interval",
    "sdnn": "spread of beat intervals",
    "rmssd": "change in beat interval between half hours",
    "pnn50": "share of large changes in beat interval",
    "sd1": "short-term heart-rate variation",
    "sd2": "long-term heart-rate variation",
    **{f"dct_{term}": f"{_rhythm(term)} of heart rate" for term in range(SIGNAL_TERMS)},
    **{
        f"kl_{gap}_{statistic}": f"{words} change in heart rate over {gap} day{'' if gap == 1 else 's'}"
        for gap in range(DAYS)
        for statistic, words in (("mean", "average"), ("sd", "unevenness of"))
    },
    **{
        f"mode_{mode}_{statistic}": f"{statistic} of heart-rate band {mode}"
        for mode in range(MODES)
        for statistic in _MODE_STATISTICS
    },
    **{
        f"mode_{mode}_envelope_dct_{term}": f"{_rhythm(term)} of energy in heart-rate band {mode}"
        for mode in range(MODES)
        for term in range(ENVELOPE_TERMS)
    },
}


def heart_features(bpm: np.ndarray) -> np.ndarray:
    """Return a window's features, in the order of `FEATURES`."""
    intervals = 60_000 / bpm
    modes, centres = decompose(bpm)
    divergence = divergences(intervals.reshape(DAYS, PER_DAY))
    diagonals = [divergence.diagonal(gap) for gap in range(DAYS)]
    return np.concatenate(
        [
            _variability(intervals),
            dct(bpm, norm="ortho")[:SIGNAL_TERMS],
            np.ravel([(diagonal.mean(), diagonal.std()) for diagonal in diagonals]),
            _mode_statistics(modes, centres, bpm).ravel(),
            dct(_shannon_energy(modes), norm="ortho")[:, :ENVELOPE_TERMS].ravel(),
        ]
    )


def _variability(intervals: np.ndarray) -> list[float]:
    changes, sums = np.diff(intervals), intervals[1:] + intervals[:-1]
    return [
        intervals.mean(),
        intervals.std(ddof=1),
        np.sqrt(np.mean(changes**2)),
        float(np.mean(np.abs(changes) > 50)),
        changes.std(ddof=1) / np.sqrt(2),
        sums.std(ddof=1) / np.sqrt(2),
    ]


def divergences(days: np.ndarray) -> np.ndarray:
    """Return the Kullback-Leibler divergence of each row's Gaussian kernel density from each other's."""
    grid, spacing = np.linspace(days.min(), days.max(), DENSITY_POINTS, retstep=True)
    # Scott's rule. A day that was filled in has next to no spread, and would fall between grid points.
    widths = np.maximum(days.std(axis=1, ddof=1) * days.shape[1] ** -0.2, spacing or 1.0)[:, None, None]
    squared = np.square(grid / widths - days[:, :, None] / widths)
    density = np.exp(-0.5 * np.minimum(squared, 200)).sum(axis=1)  # exp is slow where it underflows
    chances = density / density.sum(axis=1, keepdims=True) + MIN_CHANCE
    cross = chances @ np.log(chances).T
    return cross.diagonal()[:, None] - cross


def _standardised(series: np.ndarray) -> np.ndarray:
    spread = series.std(axis=-1, keepdims=True)
    return (series - series.mean(axis=-1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)


def _mode_statistics(modes: np.ndarray, centres: np.ndarray, bpm: np.ndarray) -> np.ndarray:
    scores = _standardised(modes)
    squares = scores**2
    skewness, excess_kurtosis = (squares * scores).mean(axis=1), (squares**2).mean(axis=1) - 3
    correlation = scores @ _standardised(bpm) / len(bpm)
    return np.column_stack(
        [modes.mean(axis=1), modes.var(axis=1), skewness, excess_kurtosis, centres * PER_DAY, correlation]
    )


def _shannon_energy(modes: np.ndarray) -> np.ndarray:
    energy = modes**2
    energy /= np.maximum(energy.max(axis=1, keepdims=True), 1e-18)
    return -energy * np.log(np.maximum(energy, 1e-300))
