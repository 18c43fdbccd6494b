"""From raw readings to four weeks of resting heart rate, one mean each half hour."""

import hashlib
from dataclasses import dataclass

import numpy as np

from longcast._core.schemas import PLAUSIBLE
from longcast._individual.choices import WindowRule
from longcast._individual.study import Readings

DAYS, PER_DAY = 28, 48
POINTS = DAYS * PER_DAY
EDGE_DAYS = 3  # each end of a window needs a reading this near, or it would be filled with a flat line
LATEST_END_DAYS = 124 * 7  # after the infection
REST = np.timedelta64(30, "m")
MAX_STEPS_A_MINUTE = 300
# Many exports have no rows for zero steps, so a day without any may have been spent in bed.
MAX_BED_DAYS_RUNNING, MAX_BED_DAYS = 3, 7
MAX_RISE_IN_BED = 25  # bpm, of a half hour over the day's median; a fever lifts the whole day


class NoWindowError(Exception):
    """Why this person has no window."""


@dataclass(frozen=True)
class HeartRateWindow:
    start: np.datetime64  # a day
    bpm: np.ndarray  # POINTS means, with the gaps filled
    coverage: float  # the share of them that was measured
    fingerprint: int  # tells this wearer's data from any other's, and nothing about the wearer


def resting(heart: Readings, steps: Readings | None) -> Readings:
    """Return the plausible readings with no step in the 30 minutes up to them."""
    lowest, highest = PLAUSIBLE["heart_rate"]
    kept = (heart.values >= lowest) & (heart.values <= highest)
    if steps is not None:
        moved = steps.times[steps.values > 0]
        kept &= np.searchsorted(moved, heart.times, "right") == np.searchsorted(moved, heart.times - REST)
    return Readings(heart.times[kept], heart.values[kept])


def half_hour_means(heart: Readings) -> tuple[np.ndarray, np.ndarray]:
    """Return the half hours since 1970 that have readings, and their means. A repeated row counts once."""
    new = np.ones(len(heart), bool)
    new[1:] = (heart.times[1:] != heart.times[:-1]) | (heart.values[1:] != heart.values[:-1])
    slots = heart.times[new].astype("datetime64[30m]").astype(np.int64)
    firsts = np.flatnonzero(np.diff(slots, prepend=slots[:1] - 1))
    return slots[firsts], np.add.reduceat(heart.values[new], firsts) / np.diff(firsts, append=len(slots))


def four_weeks(
    heart: Readings, steps: Readings | None, infected: np.datetime64 | None, rule: WindowRule
) -> HeartRateWindow:
    """Find a person's window, or raise `NoWindowError`.

    Without `steps` the readings are taken as resting ones; without `infected` any day may start.
    """
    if not len(heart):
        raise NoWindowError("no heart rate")
    slots, means = half_hour_means(resting(heart, steps))
    earliest = (heart.times[0] if infected is None else infected).astype("datetime64[D]").astype(np.int64)
    latest = np.inf if infected is None else earliest + LATEST_END_DAYS
    eligible = (slots >= earliest * PER_DAY) & (slots < latest * PER_DAY)
    slots, means = slots[eligible], means[eligible]
    if not len(slots):
        raise NoWindowError("no resting heart rate in the 124 weeks after the infection")
    fingerprint = hashlib.blake2b(np.rint(means[: POINTS // 2]).tobytes(), digest_size=7).digest()
    starts, first, end = _adequate_windows(slots, slots // PER_DAY, earliest)
    if not len(starts):
        raise NoWindowError("no four weeks with resting heart rate in half of their half hours")
    if steps is not None:
        known_on = _rest_known_on(slots, means, steps)
        slots, means, known_on = (column[np.isfinite(known_on)] for column in (slots, means, known_on))
        starts, first, end = _adequate_windows(slots, known_on, earliest)
        if not len(starts):
            raise NoWindowError("no steps beside much of the heart rate, so rest can't be told from activity")
    chosen = 0 if rule == "first" else np.argmax(end - first)
    start, inside = starts[chosen], slice(first[chosen], end[chosen])
    if steps is not None and _are_totals(steps, start):
        raise NoWindowError("steps by the hour or day, where masking needs them by the minute")
    return HeartRateWindow(
        start.astype("datetime64[D]"),
        np.interp(start * PER_DAY + np.arange(POINTS), slots[inside], means[inside]),
        len(slots[inside]) / POINTS,
        int.from_bytes(fingerprint),
    )


def _rest_known_on(slots: np.ndarray, means: np.ndarray, steps: Readings) -> np.ndarray:
    """Return the day on which the steps show each half hour to be rest. Infinite where they are missing.

    That is its own day if it has a row of steps, and for a day in bed the next that has.
    """
    step_days = steps.times.astype("datetime64[D]").astype(np.int64)
    recorded = np.concatenate([[-np.inf], step_days, [np.inf]])
    days, firsts, counts = np.unique(slots // PER_DAY, return_index=True, return_counts=True)
    following = np.searchsorted(recorded, days)
    known_on = recorded[following]
    writes_zeros_from = step_days[steps.values == 0].min(initial=np.iinfo(np.int64).max)
    for day in np.flatnonzero(known_on > days):
        rates = means[firsts[day] : firsts[day] + counts[day]]
        if (
            known_on[day] - recorded[following[day] - 1] - 1 > MAX_BED_DAYS_RUNNING
            or days[day] > writes_zeros_from
            or rates.max() - np.median(rates) > MAX_RISE_IN_BED
        ):
            known_on[day] = np.inf
    return np.repeat(known_on, counts)


def _are_totals(steps: Readings, start: int) -> bool:
    inside = slice(*np.searchsorted(steps.times, np.array([start, start + DAYS], "datetime64[D]")))
    on_the_hour = steps.times[inside] == steps.times[inside].astype("datetime64[h]")
    return bool(on_the_hour.all() and steps.values[inside].max() > MAX_STEPS_A_MINUTE)


def _adequate_windows(
    slots: np.ndarray, known_on: np.ndarray, earliest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first day of each adequate window, in order, and where it begins and ends among the slots."""
    days = slots // PER_DAY
    starts = np.unique(np.unique(days)[:, None] - np.arange(EDGE_DAYS))
    starts = starts[starts >= earliest]
    first, near_end = np.searchsorted(days, np.add.outer([0, DAYS - EDGE_DAYS], starts))
    # A window uses nothing that became known after it.
    end = np.searchsorted(known_on, starts + DAYS)
    in_bed = np.flatnonzero((known_on > days) & (np.diff(days, prepend=days[:1] - 1) > 0))
    before, by_end = np.searchsorted(in_bed, [first, end])
    adequate = (2 * (end - first) >= POINTS) & (end > near_end) & (by_end - before <= MAX_BED_DAYS)
    return starts[adequate], first[adequate], end[adequate]
