"""What follows from an epidemic: the expected target and driver, on the log scale.

Place 0 is the one to forecast, and place 1 stands for all the others.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from longcast._core.delay import published_delay
from training.dice import Dice, shifted
from training.epidemics import infections

# The kinds of target, with their shares of the worlds.
KINDS = {
    "acute": 0.43,  # admissions or deaths, within weeks of infection
    "late": 0.18,  # diagnoses, months after it
    "plain": 0.12,  # the convolution, exactly
    "service": 0.14,  # a clinic, which follows infections loosely if at all
    "survey": 0.06,  # a prevalence, which moves slowly
    "steady": 0.07,  # a level, a trend and a season, with nothing else
}
LAGS = 130
YEAR_END = -0.011  # the middle of the days from Christmas to New Year
LOCAL = np.array([[1], [0.15]], np.float32)  # by place: how much is left of one place's own moves


@dataclass(frozen=True)
class Curves:
    target: np.ndarray
    driver: np.ndarray
    is_tidy: np.ndarray  # by world: reported as in a textbook
    first_week: np.ndarray  # by world: when the target's records start
    is_rate: np.ndarray


def _delayed(logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Spread infections over each world's delay (lag × world)."""
    peaks = logs.max(axis=0)
    values = np.exp(np.concatenate([np.repeat(logs[:1], LAGS, axis=0), logs]) - peaks, dtype=float)
    size = fft.next_fast_len(len(values), real=True)
    spectrum = fft.rfft(values, size, axis=0) * fft.rfft(weights / weights.sum(axis=0), size, axis=0)[:, None]
    spread = fft.irfft(spectrum, size, axis=0)[LAGS : len(values)]
    return np.log(np.maximum(spread, 1e-12)).astype(np.float32) + peaks


def _weibull(scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
    survival = np.exp(-np.minimum(((np.arange(LAGS)[:, None] + 0.5) / scale) ** shape, 50))
    return -np.diff(survival, axis=0, prepend=1)


def _delay(dice: Dice, kind: np.ndarray) -> np.ndarray:
    """Return lag × world: the delay from infection to the target."""
    scales = {
        "plain": dice.between(2, 65),
        "late": dice.between(6, 33),
        "service": dice.between(1, 27),
        "survey": dice.between(5, 40),
    }
    acute = np.where(dice.chance(0.4), dice.between(0.15, 1.6), dice.between(1.8, 5))
    weights = _weibull(
        np.select([kind == name for name in scales], [*scales.values()], acute), dice.between(1.2, 3.8)
    )
    second = _weibull(dice.between(1, 10), dice.between(1, 2))
    weights += (
        dice.chance(np.select([kind == "late", kind != "plain"], [0.7, 0.3])) * dice.uniform(0, 0.8) * second
    )
    published = published_delay().weights("week")
    weights[:, dice.chance(0.45 * (kind == "plain"))] = np.pad(published, (0, LAGS - len(published)))[:, None]
    return weights


def _steps(dice: Dice, chance: float, size: float, places: int = 1) -> np.ndarray:
    """Changes of method, each of which moves the level for good."""
    heights = dice.random.standard_normal((2, places, dice.worlds), np.float32)
    first, second = (dice.chance(chance) * size * height * (dice.week > dice.moment()) for height in heights)
    return first + second


def _driver(dice: Dice, logs: np.ndarray) -> np.ndarray:
    """Infections as cases, visits or wastewater show them, while testing starts, fades and changes."""
    seen = _delayed(logs, _weibull(dice.between(0.1, 1.6), dice.between(1.5, 3))) * dice.uniform(0.85, 1.1)
    seen += dice.drift(dice.between(20, 300), dice.between(0.05, 0.5)) + dice.normal(0, 0.003) * dice.week
    seen += dice.drift(dice.between(2, 60), dice.between(0.02, 0.3), 2) * LOCAL
    starting = -dice.uniform(0.5, 3) * np.exp(-dice.week / dice.between(6, 30))
    fading = np.expm1(-np.maximum(dice.week - dice.uniform(80, 220), 0) / dice.between(20, 120))
    seen += dice.chance(0.55) * (
        dice.chance(0.7) * starting + dice.chance(0.7) * dice.between(0.5, 4) * fading
    )
    seen += dice.chance(0.3) * dice.normal(-0.1, 0.15) * dice.yearly(YEAR_END, dice.between(0.5, 1))
    return seen + _steps(dice, 0.08, 1)


def _holidays(dice: Dice, kind: np.ndarray) -> np.ndarray:
    """Yearly dips: the year's end, the summer, and others at any time."""
    is_acute, is_steady = kind == "acute", kind == "steady"
    depth = np.where(is_acute, dice.between(0.05, 0.4), dice.between(0.25, 1.3))
    year_end = depth * dice.yearly(YEAR_END, dice.between(0.4, 1.2))
    summer = dice.between(0.25, 1.5) * dice.yearly(dice.normal(0.56, 0.02), dice.between(1.5, 4.5))
    dips = dice.chance(np.where(is_acute | is_steady, 0.25, 0.7)) * year_end
    dips += dice.chance(np.select([is_acute, is_steady], [0, 0.1], 0.45)) * summer
    for _ in range(2):
        other = dice.between(0.15, 1.2) * dice.yearly(dice.uniform(), dice.between(0.3, 4))
        dips += dice.chance(np.where(is_acute, 0.04, 0.18)) * np.where(dice.chance(0.85), other, -other)
    # Some come every 52 weeks, and so fall in the same week of each year.
    single = (dice.week % 52 == np.floor(dice.uniform(0, 52))) * dice.between(0.2, 1.5)
    dips += dice.chance(np.where(is_acute, 0.01, 0.12)) * single
    return -dips * (1 + ~is_steady * dice.drift(dice.between(20, 60), dice.uniform(0, 0.25)))


def _growth(dice: Dice) -> np.ndarray:
    """Lasting growth or decline: by a share each week, or by an amount."""
    pace, lasting = dice.between(0.003, 0.04), dice.between(120, 600)
    by_share = np.where(dice.chance(0.7), 1, -0.5) * pace * lasting * np.tanh(dice.week / lasting)
    return np.where(dice.chance(0.65), by_share, np.log1p(3 * pace * dice.week))


def _service(dice: Dice, exposure: np.ndarray) -> np.ndarray:
    logs = dice.chance(0.5) * dice.uniform(0, 0.6) * exposure
    slots = dice.normal(0, 0.2) + 9 * dice.chance(0.55)
    logs = -np.logaddexp(-4 * logs, -4 * slots) / 4
    logs += dice.chance(0.7) * dice.drift(dice.between(3, 100), dice.between(0.03, 0.3))
    return logs + dice.chance(0.2) * dice.drift(dice.between(30, 300), dice.between(0.002, 0.02)).cumsum(
        axis=0
    )


def _survey(dice: Dice, exposure: np.ndarray) -> np.ndarray:
    logs = dice.chance(0.6) * dice.uniform(0, 0.35) * exposure + dice.normal(-0.0005, 0.002) * dice.week
    return logs + dice.drift(dice.between(8, 100), dice.between(0.02, 0.15)) + _steps(dice, 0.2, 0.25)


def _steady(dice: Dice) -> np.ndarray:
    year = np.cos(2 * np.pi * (dice.season - dice.uniform()))
    return dice.chance(0.4) * _growth(dice) + dice.chance(0.25) * dice.between(0.05, 0.8) * year


def _uptake(dice: Dice, since: np.ndarray, is_code: np.ndarray) -> np.ndarray:
    """How a new clinic fills within months, and a new code comes into use over years as word spreads."""
    sudden = np.log(1e-3 - np.expm1(-since / dice.between(1.5, 12)))
    weeks = np.where(is_code, dice.between(50, 160), dice.between(8, 35))
    depth = np.where(is_code, dice.between(1.5, 5), dice.between(0.5, 2))
    return dice.chance(0.5) * sudden - depth * np.exp(-since / weeks)


def curves_of(dice: Dice) -> Curves:
    kind = dice.random.choice(list(KINDS), dice.worlds, p=list(KINDS.values()))
    is_acute, is_late, is_plain, is_service, is_survey, is_steady = (kind == name for name in KINDS)
    is_tidy = is_plain | is_survey | is_steady
    common, severity = infections(dice)
    apart = dice.between(0.15, 1.3)
    lead = apart * (dice.normal(0, 1.5) + dice.swell(dice.between(80, 300), dice.between(20, 60), 2))
    logs, severity = (np.concatenate([shifted(curve, lead), curve], axis=1) for curve in (common, severity))
    logs += dice.swell(dice.between(20, 80), dice.between(5, 20), 0.35 * apart, 2) * LOCAL

    vaccines = dice.between(0.5, 2.2) * dice.ramp(dice.uniform(45, 110), dice.between(4, 14))
    immunity = dice.normal(-0.002, 0.004) * dice.week - dice.chance(0.7) * vaccines
    share = immunity * np.where(is_acute, 1, dice.uniform(0, 0.7)) + dice.chance(0.8) * severity * np.where(
        is_acute, 1, dice.uniform(1, 1.6)
    )
    exposure = _delayed(logs + ~is_plain * share, _delay(dice, kind))
    exposure -= exposure[40:].mean(axis=0)

    background = dice.chance(0.3) * dice.between(0.03, 1)
    following = np.log(np.exp(dice.uniform(0.8, 1.05) * exposure) + background)
    target = np.select(
        [is_plain, is_service, is_survey, is_steady],
        [exposure, _service(dice, exposure), _survey(dice, exposure), _steady(dice)],
        following,
    )
    wander = np.select(
        [is_plain, is_service | is_survey, is_steady], [1.4, 0.3, 0.15 * dice.chance(0.4)], 1
    ).astype(np.float32)
    target += wander * (
        dice.walk(dice.between(0.004, 0.05)) + dice.walk(dice.between(0.003, 0.04), 2) * LOCAL
    )
    target += is_service * dice.chance(0.12) * _growth(dice)
    mishaps = dice.drift(dice.between(2, 30), dice.between(0.015, 0.2), 2) + _steps(dice, 0.1, 0.45, 2)
    target += ~is_tidy * np.where(is_service, 0.7, 1) * mishaps * LOCAL
    target += ~(is_plain | is_survey) * _holidays(dice, kind) * dice.between(0.7, 1.3) ** (LOCAL == 1)

    is_new = dice.chance(np.select([is_late | is_service | is_survey, is_tidy], [0.65, 0.25]))
    opening = np.where(dice.chance(0.75), dice.uniform(25, 75), dice.uniform(0, 200))
    uptake = _uptake(dice, np.maximum(dice.week - opening, 0), is_late)
    target += dice.chance(np.select([is_late, is_service], [0.9, 0.5])) * is_new * uptake
    first_week = is_new * dice.chance(0.85) * (opening + dice.between(1, 15))
    driver = np.where(is_plain, logs, _driver(dice, logs))

    # Other countries share little of a place's waves, and other clinics most.
    foreign = dice.chance(0.35 * ~(is_plain | is_survey)) * np.minimum(dice.uniform(0.3, 1.15), 1)
    for curves in (target, driver):
        strangers = (np.roll(curves[:, 1], 1, axis=1) + np.roll(curves[:, 1], 2, axis=1)) / 2
        curves[:, 1] += foreign * (strangers - curves[:, 1])
    return Curves(
        target.astype(np.float32), driver, is_tidy, first_week, dice.chance(np.where(is_survey, 0.9, 0.07))
    )
