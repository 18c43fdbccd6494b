"""The settings of `convolution` and `default`: one set for months and one for weeks.

They were found by a search on public series and simulations, with some countries kept out; see docs/accuracy.md.
"""

from dataclasses import dataclass, replace

from longcast._core.options import PeriodName
from longcast._forecasting.models.default.gaussian_process import Bank, Process


@dataclass(frozen=True)
class Tuning:
    share: Bank  # how the share, or without a driver the level, may move
    driver: Bank  # how the driver may move
    own: Bank  # how the target may move, taken alone on a root scale
    elasticity_priors: tuple[float, ...]  # from 0 to 1
    delay_slope: float  # a delay's prior goes as its mean to this power
    long_partial_prior: float  # scales the prior of a long delay with an elasticity between 0 and 1
    opening_noise: float
    share_bend: float  # the roots that upper tails are bent to
    driver_bend: float
    driver_knee: float  # how far above the driver's mean log its bend starts
    own_power: float
    own_odds: float  # of the target's own history against the convolution, before any evidence
    own_odds_without_driver: float
    own_evidence: float
    unsettled_power: float
    pooling: float


_WAVE = Process(walk=0.16, trend=0.096, swing=1, swing_memory=0.87)
_MONTHLY_WAVES = (
    Process(prior=0.77, walk=1, trend=0.68, trend_memory=0.4, noise=0.077),
    _WAVE,
    replace(_WAVE, prior=0.92, wavelength=5),
    replace(_WAVE, prior=0.92, wavelength=7.5),
    replace(_WAVE, prior=2.7, wavelength=5, season=0.71),
    replace(_WAVE, prior=2.7, wavelength=7.5, season=1.4),
)
MONTHLY = Tuning(
    share=Bank(
        (
            Process(walk=1, noise=0.2),
            Process(prior=0.71, walk=0.4, noise=1),
            Process(prior=0.4, walk=1, trend=0.57, trend_memory=0.77, noise=0.2),
            Process(prior=17, walk=0.5, trend=0.48, noise=1),
            Process(prior=0.41, walk=0.36, swing=1, swing_memory=0.69),
            Process(prior=0.41, walk=0.12, swing=1, swing_memory=0.35),
            Process(prior=0.91, walk=0.36, swing=1, swing_memory=0.69, holidays=1.1),
            Process(prior=0.91, walk=0.36, swing=1, swing_memory=0.69, season=1.1, holidays=2.2),
        ),
        year=12,
        window=48,
        forgetting=0.96,
        scale_forgetting=0.92,
        temper=1.1,
        usual_step=0.15,
        spread=1.2,
    ),
    driver=Bank(
        _MONTHLY_WAVES,
        year=12,
        window=48,
        forgetting=0.95,
        scale_forgetting=0.79,
        temper=0.27,
        usual_step=0.6,
        spread=0.9,
    ),
    own=Bank(
        (
            *_MONTHLY_WAVES,
            Process(prior=9.3, walk=0.13, swing=1, swing_memory=0.7, noise=0.1),
            Process(prior=9.3, walk=0.13, swing=1, swing_memory=0.7, holidays=1.4),
            Process(prior=3.6, walk=0.05, swing=1, swing_memory=0.85, wavelength=14),
            Process(prior=4, walk=0.3, trend=1, trend_memory=0.99, noise=0.5),
        ),
        year=12,
        window=48,
        forgetting=0.95,
        scale_forgetting=0.83,
        temper=0.27,
        usual_step=0.21,
        spread=0.68,
    ),
    elasticity_priors=(0.4, 0.86, 0.74, 0.63, 0.54, 0.39),
    delay_slope=0.2,
    long_partial_prior=0.7,
    opening_noise=1.9,
    share_bend=1.0,
    driver_bend=1.5,
    driver_knee=0.18,
    own_power=0.65,
    own_odds=0.47,
    own_odds_without_driver=0.47,
    own_evidence=0.3,
    unsettled_power=1.2,
    pooling=0.65,
)

_WEEKLY_WAVES = (
    Process(prior=0.47, walk=1, trend=0.76, trend_memory=0.76, noise=0.73),
    Process(walk=0.33, trend=1, trend_memory=0.76, noise=0.37),
    Process(prior=4.1, walk=0.33, trend=1, trend_memory=0.76, noise=1.8),
    Process(prior=2.3, walk=0.057, swing=1, swing_memory=0.92, wavelength=32, noise=0.037),
    Process(prior=2.3, walk=0.057, swing=1, swing_memory=0.92, wavelength=32, noise=0.18),
)
WEEKLY = Tuning(
    share=Bank(
        (
            Process(walk=1, noise=0.5),
            Process(prior=1.3, walk=0.4, noise=1),
            Process(prior=0.53, walk=1, trend=0.81, trend_memory=0.92, noise=0.5),
            Process(prior=0.24, walk=0.3, trend=0.16, trend_memory=0.92, noise=1),
            Process(prior=5.5, walk=0.2, swing=1, swing_memory=0.76, noise=0.3),
            Process(prior=5.5, walk=0.068, swing=1, swing_memory=0.76, noise=1),
        ),
        year=52,
        window=60,
        forgetting=0.97,
        scale_forgetting=0.86,
        temper=1.2,
        usual_step=0.15,
        spread=0.91,
    ),
    driver=Bank(
        _WEEKLY_WAVES,
        year=52,
        window=60,
        forgetting=0.96,
        scale_forgetting=0.93,
        temper=0.66,
        usual_step=0.2,
        spread=0.9,
    ),
    own=Bank(
        (*_WEEKLY_WAVES, Process(prior=0.15, walk=0.1, swing=1, swing_memory=0.73, noise=0.1)),
        year=52,
        window=60,
        forgetting=0.96,
        scale_forgetting=0.89,
        temper=0.66,
        usual_step=0.16,
        spread=1.0,
    ),
    elasticity_priors=(0.8, 0.92, 0.84, 0.78, 0.71, 0.62),
    delay_slope=-0.44,
    long_partial_prior=1.8,
    opening_noise=0.19,
    share_bend=0.44,
    driver_bend=0.59,
    driver_knee=0.11,
    own_power=0.5,
    own_odds=0.48,
    own_odds_without_driver=2,
    own_evidence=0.095,
    unsettled_power=1.8,
    pooling=0.53,
)

TUNING: dict[PeriodName, Tuning] = {"month": MONTHLY, "week": WEEKLY}
