"""What a health system records: weekly or monthly counts, with noise, late batches and backlogs."""

from dataclasses import dataclass

import numpy as np

from longcast._core.calendar import DAYS_PER_MONTH, period_days
from longcast._core.options import PeriodName
from training.curves import curves_of
from training.dice import WEEKS_A_YEAR, Dice

WEEKS = {"month": 380, "week": 300}
MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31], np.float32)


@dataclass(frozen=True)
class Worlds:
    """Counts as period × place × world."""

    target: np.ndarray
    driver: np.ndarray
    season: np.ndarray  # period × world: its middle, as a fraction of the year
    first: np.ndarray  # by world: the period from which the target was recorded
    is_rate: np.ndarray  # by world: the target is a rate or a level, and its counts only set its precision


def _by_month(weekly: np.ndarray) -> np.ndarray:
    """Return the mean of each twelfth of a year."""
    edges = np.arange(0, len(weekly), WEEKS_A_YEAR / 12)
    overlap = np.diff(np.clip(edges[:, None] - np.arange(len(weekly)), 0, 1), axis=0)
    return np.tensordot((overlap / edges[1]).astype(np.float32), weekly, 1)


def _reported(
    dice: Dice, means: np.ndarray, size: np.ndarray, noise: np.ndarray, is_tidy: np.ndarray
) -> np.ndarray:
    """Return counts of about this `size`. The other places together have more, and less noise."""
    random, steadier = dice.random, np.array([np.ones(dice.worlds), dice.between(0.1, 0.8)], np.float32)
    means = means * size / steadier**2 / np.exp(np.log(means[len(means) // 8 :]).mean(axis=0))
    shocks, spells = random.standard_normal((2, *means.shape), np.float32)
    means *= np.exp(
        np.clip(noise * steadier * shocks * np.exp(~is_tidy * dice.uniform(0, 0.55) * spells), -2, 2)
    )

    luck, part = random.random((2, len(means), dice.worlds), np.float32)
    mishaps = dice.chance(np.where(is_tidy, 0.02, 0.4)) * dice.between(0.004, 0.06)
    usually_late = dice.chance(0.4 * ~is_tidy) * np.minimum(noise, 0.3)
    late = means[:, 0] * np.minimum(part * np.where(luck < mishaps, 1.2, usually_late), 1)
    means[:, 0] += np.roll(late, 1, axis=0) * dice.chance(0.8) - late
    means[:, 0] *= 1 + (luck > 1 - mishaps / 3) * 0.4 / (part + 0.03)
    # A single backlog or slip can come in the tidiest series.
    once = random.integers(len(means), size=dice.worlds), 0, np.arange(dice.worlds)
    means[once] *= dice.between(2, 150) ** dice.chance(np.where(is_tidy, 0.2, 0.06))
    means = np.clip(means, 0, 1e9)
    # A clinic that fills its slots varies less than chance would have it, or not at all.
    chance = np.where(dice.chance(0.15 * is_tidy), np.maximum(dice.uniform(-0.7, 0.7), 0), 1)
    return np.rint(means + chance * (random.poisson(means) - means)).astype(np.float32)


def simulate(period: PeriodName, worlds: int, random: np.random.Generator) -> Worlds:
    # Months start with the calendar's, give or take their uneven lengths.
    start = (
        random.random(worlds)
        if period == "week"
        else random.normal(random.integers(12, size=worlds), 0.03) / 12
    )
    dice = Dice(random, worlds, WEEKS[period], start.astype(np.float32))
    curves = curves_of(dice)
    target, driver = (
        np.exp(np.clip(logs - logs.mean(axis=0), -14, 14)) for logs in (curves.target, curves.driver)
    )
    if period == "month":
        target, driver = _by_month(target), _by_month(driver)
    is_tidy, years = curves.is_tidy, period_days(period) / 365.25
    season = (start + (np.arange(len(target))[:, None] + 0.5) * years) % 1
    if period == "month":
        is_sum = dice.chance(np.where(is_tidy, 0.2, 0.7) * ~curves.is_rate)
        lengths = np.where(is_sum, MONTH_DAYS[(12 * season).astype(int)] / DAYS_PER_MONTH, 1)[:, None]
        target, driver = target * lengths, driver * lengths
    size = np.where(dice.chance(0.9), dice.between(5, 2e4), dice.between(0.1, 8))
    size = np.where(dice.chance(0.9 * curves.is_rate), dice.between(1500, 3e4), size)
    noise = dice.between(0.015, 0.2) * dice.chance(np.where(is_tidy & ~curves.is_rate, 0.4, 0.92))
    driver_noise = np.where(dice.chance(0.2), dice.between(0.1, 0.4), dice.between(0.01, 0.12)) * ~is_tidy
    return Worlds(
        _reported(dice, target, size, noise, is_tidy),
        _reported(dice, driver, size * dice.between(2, 500), driver_noise, is_tidy | dice.chance(0.4)),
        season,
        np.ceil(curves.first_week * 7 / period_days(period)).astype(int),
        curves.is_rate,
    )
