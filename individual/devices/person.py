"""One person's records, from any number of files and sources, as the rows of the study's tables."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from longcast._core.schemas import DAILY_MEASURES, PLAUSIBLE
from longcast._individual.devices.readings import DAY, EVENING_SECONDS, MINUTE, RECORD, Kind
from longcast._individual.devices.steps import MAX_WALK_SECONDS, Intervals, counted_once

MAX_INTERVAL_SECONDS = 2 * DAY

Series = tuple[np.ndarray, np.ndarray]  # seconds since 1970 in order, and values
_NOTHING: Series = (np.empty(0, "i8"), np.empty(0))


@dataclass(frozen=True)
class PersonTables:
    heart_rate: Series
    steps: Series
    days: np.ndarray  # midnights, in seconds since 1970
    daily: dict[str, np.ndarray]
    impossible: dict[Kind, int]  # readings that were left out


def person_tables(found: dict[Kind, np.ndarray]) -> PersonTables:
    """Combine a person's records. They are taken out of `found`, so that their memory is free as soon as it can be."""
    impossible = _drop_impossible(found)
    heart_rate = _heart_rate(found.pop("heart_rate")) if "heart_rate" in found else _NOTHING
    steps, summed_steps = _steps(found.pop("steps")) if "steps" in found else (_NOTHING, _NOTHING)
    awake = found.pop("awake", np.empty(0, RECORD))
    nights = _nights(found.pop("asleep"), awake) if "asleep" in found else _NOTHING
    logged = _logged_sleep(found.pop("sleep_log")) if "sleep_log" in found else _NOTHING
    reported = {kind: _by_day(found[kind], kind) for kind in get_args(Kind) if kind in found}
    # What the device itself reports for a day comes last, and so replaces our sum.
    columns: list[tuple[str, Series]] = [
        ("steps", summed_steps),
        ("sleep_minutes", nights),
        ("sleep_minutes", logged),
    ]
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
    return PersonTables(
        heart_rate, steps, days[kept], {name: values[kept] for name, values in daily.items()}, impossible
    )


def _drop_impossible(found: dict[Kind, np.ndarray]) -> dict[Kind, int]:
    """Remove what can't be a reading, and count it. A zero only marks that there is none."""
    counts = {}
    for kind in list(found):
        values, seconds = found[kind]["value"], found[kind]["seconds"]
        lowest, highest = PLAUSIBLE.get(kind.removeprefix("day_"), PLAUSIBLE["sleep_minutes"])
        kept = (values >= lowest) & (values <= highest)
        if kind in ("steps", "asleep", "awake", "sleep_log"):
            kept &= (seconds >= 0) & (seconds <= MAX_INTERVAL_SECONDS)
        if count := np.count_nonzero(values[~kept]):
            counts[kind] = int(count)
        if not kept.any():
            del found[kind]
        elif not kept.all():
            found[kind] = found[kind][kept]
    return counts


def _run_starts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))


def _from_best_source(periods: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return which records come from the most trusted source of their period. `periods` must be in order."""
    starts = _run_starts(periods)
    return sources == np.repeat(np.minimum.reduceat(sources, starts), np.diff(starts, append=len(periods)))


def _heart_rate(found: np.ndarray) -> Series:
    """Merge the heart rates.

    Each minute comes from one source, and each second once. A repeated hour keeps both its passes.
    """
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
    """Return steps by minute, and by day."""
    counted = counted_once(found)
    return counted[counted.end - counted.start <= MAX_WALK_SECONDS].by(MINUTE), counted.by(DAY)


def _nights(asleep: np.ndarray, awake: np.ndarray) -> Series:
    """Return the minutes by day that some record calls asleep and none calls awake."""
    sleep, waking = (
        Intervals(one["time"], one["time"] + one["seconds"], one["value"]).union() for one in (asleep, awake)
    )
    return _daily_sums(
        sleep.end + EVENING_SECONDS, (sleep.amount - waking[waking.amount > 0].within(sleep)) / MINUTE
    )


def _logged_sleep(logs: np.ndarray) -> Series:
    """Return the minutes asleep by day. Of a log's copies, the one that ends last counts, and then the last read.

    Where different logs overlap, the earlier one adds its share for the time that it alone covers.
    """
    logs = logs[np.argsort(logs["time"] + logs["seconds"], kind="stable")[::-1]]
    names = np.column_stack([logs["source"], (logs["time"] + logs["seconds"]) // DAY])
    logs = logs[np.sort(np.unique(names, axis=0, return_index=True)[1])]
    start, end = logs["time"], logs["time"] + logs["seconds"]
    covered_from = np.minimum.accumulate(np.append(end[0], start[:-1]))
    covered = (end - np.maximum(covered_from, start)).clip(0) / np.maximum(logs["seconds"], 1)
    return _daily_sums(end, logs["value"] * (1 - covered))


def _daily_sums(times: np.ndarray, amounts: np.ndarray) -> Series:
    days, day_number = np.unique(times // DAY * DAY, return_inverse=True)
    return days, np.bincount(day_number, amounts).round(1)


def _by_day(found: np.ndarray, kind: Kind) -> Series:
    found = found[np.lexsort((found["value"], found["time"], found["source"]))]
    repeated = np.append(False, found[1:] == found[:-1])
    found = found[~repeated]
    found = found[np.argsort(found["time"], kind="stable")]
    found = found[_from_best_source(found["time"] // DAY, found["source"])]
    days, values = found["time"] // DAY * DAY, found["value"]
    starts = _run_starts(days)
    if kind.startswith("day_"):
        return days[starts], np.maximum.reduceat(values, starts)
    totals = np.add.reduceat(values, starts)
    return days[starts], (
        totals if kind == "sleep_minutes" else totals / np.diff(starts, append=len(days))
    ).round(3)
