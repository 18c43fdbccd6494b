"""One person's records, from any number of files and sources, as the rows of the study's tables."""

from dataclasses import dataclass

import numpy as np

from longcast._core.schemas import DAILY_MEASURES
from longcast._individual.devices.readings import DAY, EVENING_SECONDS, MINUTE, Kind
from longcast._individual.devices.steps import MAX_WALK_SECONDS, Intervals, counted_once

Series = tuple[np.ndarray, np.ndarray]  # seconds since 1970 in order, and values
_NOTHING: Series = (np.empty(0, "i8"), np.empty(0))


@dataclass(frozen=True)
class PersonTables:
    heart_rate: Series
    steps: Series
    days: np.ndarray  # midnights, in seconds since 1970
    daily: dict[str, np.ndarray]


def person_tables(found: dict[Kind, np.ndarray]) -> PersonTables:
    """Takes the records out of `found`, so that their memory is free as soon as it can be."""
    heart_rate = _heart_rate(found.pop("heart_rate")) if "heart_rate" in found else _NOTHING
    steps, summed_steps = _steps(found.pop("steps")) if "steps" in found else (_NOTHING, _NOTHING)
    nights = _nights(found.pop("asleep")) if "asleep" in found else _NOTHING
    reported = {kind: _by_day(values, kind) for kind, values in found.items()}
    # What the device itself reports for a day comes last, and so replaces our sum.
    columns: list[tuple[str, Series]] = [("steps", summed_steps), ("sleep_minutes", nights)]
    columns += [(kind.removeprefix("day_"), series) for kind, series in reported.items()]
    days = np.unique(np.concatenate([series[0] for _, series in columns]))
    daily = {name: np.full(len(days), np.nan) for name in DAILY_MEASURES}
    for name, (dates, values) in columns:
        known = values > 0
        daily[name][np.searchsorted(days, dates[known])] = values[known]
    # Fitbit reports 0 steps for a day in a drawer. Only a pulse shows that the wearer really lay still.
    counted = np.isin(days, np.append(summed_steps[0], reported.get("day_steps", _NOTHING)[0]))
    worn = np.searchsorted(heart_rate[0], days) < np.searchsorted(heart_rate[0], days + DAY)
    daily["steps"][counted & worn & np.isnan(daily["steps"])] = 0
    kept = ~np.isnan(list(daily.values())).all(axis=0)
    return PersonTables(heart_rate, steps, days[kept], {name: values[kept] for name, values in daily.items()})


def _run_starts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))


def _from_best_source(periods: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Which records come from the most trusted source of their period. `periods` must be in order."""
    starts = _run_starts(periods)
    return sources == np.repeat(np.minimum.reduceat(sources, starts), np.diff(starts, append=len(periods)))


def _heart_rate(found: np.ndarray) -> Series:
    """Each minute comes from one source, and each second once. A repeated hour keeps both its passes."""
    time, rate, source, fold = (found[name].copy() for name in ("time", "value", "source", "fold"))
    del found
    moment = time // MINUTE * (2 * MINUTE) + fold * MINUTE + time % MINUTE
    order = np.argsort(moment, kind="stable")
    if source.min() != source.max():
        order = order[_from_best_source(moment[order] // MINUTE, source[order])]
    starts = _run_starts(moment[order])
    del moment
    rate = np.add.reduceat(rate[order], starts) / np.diff(starts, append=len(order))
    time = time[order[starts]]
    in_time = np.argsort(time, kind="stable") if fold.any() else slice(None)
    return time[in_time], rate[in_time]


def _steps(found: np.ndarray) -> tuple[Series, Series]:
    """Steps by minute, and by day."""
    counted = counted_once(found)
    return counted[counted.end - counted.start <= MAX_WALK_SECONDS].by(MINUTE), counted.by(DAY)


def _nights(found: np.ndarray) -> Series:
    sleep = Intervals(found["time"], found["time"] + found["seconds"], found["value"]).union()
    days, day_number = np.unique((sleep.end + EVENING_SECONDS) // DAY * DAY, return_inverse=True)
    return days, (np.bincount(day_number, sleep.amount) / MINUTE).round(1)


def _by_day(found: np.ndarray, kind: Kind) -> Series:
    found = found[np.lexsort((found["value"], found["time"], found["source"]))]
    repeated = np.append(False, found[1:] == found[:-1])
    found = found[~repeated]
    found = found[np.argsort(found["time"], kind="stable")]
    found = found[_from_best_source(found["time"] // DAY, found["source"])]
    days, values = found["time"] // DAY * DAY, found["value"]
    starts = _run_starts(days)
    if kind == "day_steps":
        return days[starts], np.maximum.reduceat(values, starts)
    totals = np.add.reduceat(values, starts)
    return days[starts], (
        totals if kind == "sleep_minutes" else totals / np.diff(starts, append=len(days))
    ).round(3)
