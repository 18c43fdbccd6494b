"""Cut simulated worlds into forecasts to learn from, as patchy as real tables are."""

from collections.abc import Iterator

import numpy as np

from longcast._core.calendar import PERIODS_PER_YEAR
from longcast._core.options import PeriodName
from longcast._forecasting.delays import candidate_delays
from longcast._forecasting.models.default.delay_fit import fit_delays
from longcast._forecasting.models.default.hints import hints_of
from longcast._forecasting.network.features import MAX_STEP, features_of
from longcast._forecasting.network.windows import (
    WINDOW,
    Window,
    aligned,
    log_count,
    since_opening,
    without_spikes,
)
from training.dice import Dice
from training.worlds import Worlds, simulate

WORLDS, ORIGINS, CHUNK = 1024, 7, 256  # each batch of worlds is cut at several origins, a chunk at a time
NEAR_STEPS = 6
# At 0 errors count on the log scale, and at 1 in counts, which favours peaks and narrows the ranges.
EMPHASIS = {"month": 0.8, "week": 0.45}
FAR_WEIGHT = 0.3  # of the two steps beyond the near ones that each example has


def _hide_target(dice: Dice, target: np.ndarray, others: np.ndarray, recorded: np.ndarray, year: int) -> None:
    """Blank a late start, gaps, and sometimes all other places."""
    age = np.arange(target.shape[1])[::-1]
    start = np.minimum(recorded, np.where(dice.chance(0.12), dice.between(year / 6, 3 * year), np.inf))
    start = np.where(dice.chance(0.01), dice.between(1, 4), start)
    gap, width = dice.between(1, 2 * year), dice.chance(0.2) * dice.between(1, 0.6 * year)
    hidden = (age >= start[:, None]) | ((age >= gap[:, None]) & (age < (gap + width)[:, None]))
    hidden |= (dice.random.random(target.shape) < 0.2 * dice.chance(0.04)[:, None]) & (age > 0)
    target[hidden] = np.nan
    others[(hidden & dice.chance(0.8)[:, None]) | dice.chance(0.3)[:, None]] = np.nan


def _hide_driver(dice: Dice, driver: np.ndarray, others: np.ndarray, length: int, year: int) -> None:
    """Blank a late start, a gap and the future. Some drivers stop early, and a scenario's runs ahead."""
    age, kind = length - 1 - np.arange(driver.shape[1]), dice.uniform()
    start = np.where(dice.chance(0.2), dice.between(year / 4, 3 * year), np.inf)
    ends = [dice.between(1, 1 + year / 4), -dice.between(1, 4), -dice.between(3, 2 * MAX_STEP)]
    end = np.trunc(np.select([kind < 0.05, kind < 0.15, kind < 0.21], ends, 0))
    gap, width = dice.between(1, 2 * year), dice.chance(0.07) * dice.between(1, 0.4 * year)
    hidden = (age >= start[:, None]) | (age < end[:, None]) | dice.chance(0.15)[:, None]
    driver[hidden | ((age >= gap[:, None]) & (age < (gap + width)[:, None]))] = np.nan
    others[hidden[:, :length]] = np.nan


def _blur(dice: Dice, target: np.ndarray) -> np.ndarray:
    """Add the errors of a nowcast and suppress small cells, in place. Return the variance of both."""
    age = np.arange(target.shape[1])[::-1]
    newest, fading = dice.chance(0.25) * dice.between(0.02, 0.3), dice.uniform(0.2, 0.7)
    spread = newest[:, None] * fading[:, None] ** np.minimum(age, 30)
    target *= np.exp(spread * (dice.normal() * dice.between(0.6, 1.6))[:, None])
    limit = (dice.chance(0.1) * np.where(dice.chance(0.6), 10, 4))[:, None]
    is_suppressed = (target >= 1) & (target <= limit)
    middle = (1 + limit) / 2
    np.copyto(target, middle, where=is_suppressed)
    return (spread**2 + is_suppressed * (middle - 1) ** 2 / 3 / middle**2).astype(np.float32)


def _examples(
    period: PeriodName, made: Worlds, worlds: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    length, year, dice = WINDOW[period], PERIODS_PER_YEAR[period], Dice(random, len(worlds))
    first, last = np.maximum(made.first[worlds] + year // 6, year // 4), len(made.season) - NEAR_STEPS - 1
    origins = (first + (last - first) * dice.uniform() ** 1.5).astype(int)
    # Some drivers have nothing to do with the target, and some are the whole country's.
    sources = np.where(dice.chance(0.05), np.roll(worlds, 1), worlds)
    whole, others, driver, other_drivers = (
        aligned(series[:, place, chosen].T, origins + 1, length, MAX_STEP)
        for series, chosen in ((made.target, worlds), (made.driver, sources))
        for place in (0, 1)
    )
    driver = np.where(dice.chance(0.12)[:, None], other_drivers, driver)
    target, others, other_drivers = (
        since_opening(whole[:, :length]),
        others[:, :length],
        other_drivers[:, :length],
    )
    _hide_target(dice, target, others, origins + 1 - made.first[worlds], year)
    _hide_driver(dice, driver, other_drivers, length, year)
    other_drivers[np.isnan(others).all(axis=1)] = np.nan
    window = Window(
        period=period,
        season=np.where(dice.chance(0.08), np.nan, made.season[origins, worlds]),
        is_rate=made.is_rate[worlds],
        report_variance=_blur(dice, target),
        target=without_spikes(log_count(target)),
        driver=log_count(driver),
        other_targets=log_count(others),
        other_drivers=log_count(other_drivers),
    )
    far = random.integers(NEAR_STEPS + 1, [MAX_STEP // 3, MAX_STEP + 1])
    steps = np.concatenate([np.arange(NEAR_STEPS) + 1, far])
    features = features_of(
        window, steps, hints_of(fit_delays(window, candidate_delays(period), steps), window)
    )

    outcomes = whole[:, length - 1 + steps]
    outcomes = np.log(outcomes + random.uniform(0.02, 1, outcomes.shape).astype(np.float32))
    # Errors matter by their size in counts, against how much the series moves around that time.
    near = whole[:, length - year : length + year]
    moves = np.abs(near[:, 3:] - near[:, :-3])
    importance = np.exp(features.level) / (np.nanmean(moves, axis=1) + 0.5)
    weights = np.minimum(importance * features.scale, 3) ** EMPHASIS[period] / (features.scale + 0.05)
    weights = np.isfinite(outcomes) * weights[:, None] * np.where(steps > NEAR_STEPS, FAR_WEIGHT, 1)
    outcomes = np.nan_to_num(outcomes - features.level[:, None])
    parts = [features.overall, features.by_step, features.guesses, features.scale, outcomes, weights]
    return [part.astype(np.float16) for part in parts]


def examples(period: PeriodName, random: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Yield chunks without end: the network's input, the outcomes as changes in logs, and their weights."""
    while True:
        made = simulate(period, WORLDS, random)
        for worlds in np.tile(np.arange(WORLDS), ORIGINS).reshape(-1, CHUNK):
            yield _examples(period, made, worlds, random)
