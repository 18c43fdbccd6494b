"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014).

The method mirrors a signal and takes its Fourier transform. Each step only scales those terms by real
factors, so the signal's cosine transform does the same job with real numbers.
"""

import numba
import numpy as np
from scipy.fft import dct, idct

MODES = 5
BANDWIDTH_PENALTY = 2000.0
TOLERANCE = 1e-7
MAX_STEPS = 498


def decompose(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the modes from slowest to fastest, and their centre frequencies in cycles per point."""
    spectra, centres = np.zeros((MODES, len(signal))), 0.5 * np.arange(MODES) / MODES
    _settle(dct(signal), np.arange(len(signal)) / (2 * len(signal)), spectra, centres)
    order = np.argsort(centres, kind="stable")
    return idct(spectra[order]), centres[order]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _settle(residual: np.ndarray, frequencies: np.ndarray, spectra: np.ndarray, centres: np.ndarray) -> None:
    for _ in range(MAX_STEPS):
        change = 0.0
        for mode in range(MODES):
            spectrum, centre, power, moment = spectra[mode], centres[mode], 0.0, 0.0
            for i in range(len(residual)):
                unexplained = residual[i] + spectrum[i]
                term = unexplained / (1 + BANDWIDTH_PENALTY * (frequencies[i] - centre) ** 2)
                change += (term - spectrum[i]) ** 2
                power += term**2
                moment += frequencies[i] * term**2
                spectrum[i], residual[i] = term, unexplained - term
            if power > 0:
                centres[mode] = moment / power
        if change <= TOLERANCE * 2 * len(residual):
            return
