"""What the network is told about a delay fit."""

import numpy as np

from longcast._forecasting.models.default.delay_fit import GAINS, DelayFit
from longcast._forecasting.network.features import Hints
from longcast._forecasting.network.windows import Window

FIXED_DELAYS = [3, 6, -1]  # of 13 days, 40 days and the expected one: a guide where the evidence is thin


def hints_of(fit: DelayFit, window: Window) -> Hints:
    """Summarise `fit`. Locations without a driver get zeros."""
    by_level = fit.weights.sum(axis=(0, 1))
    log_days = np.log(fit.delays.mean_days / 30).astype(np.float32)
    mean_log_days = log_days @ fit.delay_chances
    error_size = np.sqrt(fit.mean(fit.variance))
    overall = [
        2 * fit.elasticity,
        2 * by_level[0],
        2 * by_level[-1],
        mean_log_days,
        np.sqrt(np.maximum(log_days**2 @ fit.delay_chances - mean_log_days**2, 0)),
        np.log(5 * error_size),
        3 * fit.explained,
        2 * GAINS[:, 0] @ fit.weights.sum(axis=(1, 2)),
        np.log1p(fit.periods) / 2,
        *np.arcsinh(np.clip(fit.errors[-3:] / error_size, -9, 9) * (fit.periods > 1)),
    ]
    by_step = [
        fit.centre,
        (fit.slopes.sum(axis=0) * fit.exposure).sum(axis=1),
        np.log(25 * (fit.share_variance + fit.disagreement)) / 2,
        np.arcsinh(np.sqrt(fit.disagreement / fit.share_variance)),
        2 * fit.already_infected * fit.elasticity,
        np.log(1.01 - fit.already_infected) / 2,
        *np.arcsinh(2 * fit.exposure[:, FIXED_DELAYS].swapaxes(0, 1)),
    ]
    has_driver = np.isfinite(window.driver).any(axis=1)
    periods, shares = len(fit.arrived), np.full_like(window.target, np.nan)
    exposure = np.einsum("dn,tdn->nt", fit.slopes.sum(axis=0), np.log(fit.arrived))
    shares[has_driver, -periods:] = (window.target[:, -periods:] - exposure)[has_driver]
    return Hints((np.array(overall) * has_driver).T, (np.array(by_step) * has_driver).T, shares)
