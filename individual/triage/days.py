"""Each person's resting heart rate and steps by day: as their device reports them, and from raw readings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core import schemas
from longcast._core.errors import InputError
from longcast._core.parallel import parallel_map
from longcast._core.schemas import PLAUSIBLE
from longcast._core.tables import ROW, Column, Schema, TableReader
from longcast._individual.study import Readings, Study
from longcast._individual.triage.settings import HISTORY_DAYS

NIGHT_ENDS = np.timedelta64(7, "h")
MIN_NIGHT_READINGS = {"fitbit": 2_630, "garmin": 1_389, "apple": 19}
# The same shares of a night, for exports that give one mean a minute in place of 12 or 4 readings.
MIN_NIGHT_MINUTES = {"fitbit": 219, "garmin": 347}

DEVICES = Schema("devices", (schemas.PERSON_ID, Column("device", blanks=True)))
_DAILY = Schema("daily", schemas.DAILY.columns[:4])
_KEYS_PER_PERSON = 1 << 20
_DAY_ZERO = 1 << 19
BLOCK_CASES = 2_048

Done = TypeVar("Done")


def _keys(person: np.ndarray, day: np.ndarray) -> np.ndarray:
    return person.astype("i8", copy=False) * _KEYS_PER_PERSON + day.astype("i8") + _DAY_ZERO


@dataclass(frozen=True)
class DailySignals:
    people: pd.Index
    keys: np.ndarray  # of person and day, in order
    values: np.ndarray  # row × (resting heart rate, steps)

    @classmethod
    def none(cls) -> "DailySignals":
        return cls(pd.Index([], dtype=object), np.empty(0, "i8"), np.empty((0, 2)))

    def before(self, people: pd.Index, dates: np.ndarray) -> np.ndarray:
        """Return case × signal × day, oldest first, for the 60 days before each date. NaN where there is none."""
        first = _keys(self.people.get_indexer(people), dates.astype("datetime64[D]")) - HISTORY_DAYS
        history = np.empty((len(first), 2, HISTORY_DAYS))
        in_case_blocks(lambda cases: self._fill(history[cases], first[cases]), len(first))
        return history

    def _fill(self, history: np.ndarray, first: np.ndarray) -> None:
        start, stop = np.searchsorted(self.keys, [first, first + HISTORY_DAYS])
        counts = stop - start
        rows = np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)
        places = self.keys[rows] + np.repeat(np.arange(len(first)) * 2 * HISTORY_DAYS - first, counts)
        history.fill(np.nan)
        for signal in range(2):
            history.ravel()[signal * HISTORY_DAYS :][places] = self.values[:, signal][rows]


def in_case_blocks(work: Callable[[slice], Done], cases: int) -> list[Done]:
    """Do `work` in threads, on blocks of cases that stay in the processor's cache."""
    blocks = [slice(start, start + BLOCK_CASES) for start in range(0, cases, BLOCK_CASES)]
    return list(parallel_map(work, blocks, in_threads=True))


def reported_days(study: Study, first: np.datetime64, last: np.datetime64) -> DailySignals:
    """Return the daily table from `first` through `last`. Its `people` are all who have a row on any day."""
    if not study.has(_DAILY):
        return DailySignals.none()
    table = study.table(_DAILY)
    if table.position("resting_hr") is None and table.position("steps") is None:
        raise InputError(f"{table.name} has no column 'resting_hr' or 'steps'. Add or rename them.")
    # A bytearray grows in place, where joining arrays would hold every row twice.
    keys, values, impossible = bytearray(), bytearray(), 0
    numbers: dict[str, int] = {}
    for batch in table.scan():
        encoded = batch["person_id"].combine_chunks().dictionary_encode()
        number = np.array(
            [numbers.setdefault(name, len(numbers)) for name in encoded.dictionary.to_pylist()], "i8"
        )
        day = batch["date"].cast(pa.int32()).to_numpy()
        kept = (day >= first.astype(int)) & (day <= last.astype(int))
        own = np.full((np.count_nonzero(kept), 2), np.nan)
        for i, name in enumerate(("resting_hr", "steps")):
            if name in batch.column_names:
                signal = batch[name].to_numpy()[kept].astype(float, copy=False)
                signal[outside := (signal < PLAUSIBLE[name][0]) | (signal > PLAUSIBLE[name][1])] = np.nan
                own[:, i], impossible = signal, impossible + int(np.count_nonzero(outside))
        keys += _keys(number[encoded.indices.to_numpy()[kept]], day[kept]).data
        values += own.data
    study.notices.note(*table.notes)
    if impossible:
        study.notices.note(f"daily: {impossible:,} impossible values, such as a rate of 0, count as blank.")
    people = pd.Index(list(numbers), dtype=object)
    return _one_row_a_day(
        DailySignals(people, np.frombuffer(keys, "i8"), np.frombuffer(values).reshape(-1, 2)), table
    )


def _one_row_a_day(days: DailySignals, table: TableReader) -> DailySignals:
    if (days.keys[1:] > days.keys[:-1]).all():
        return days
    order = np.argsort(days.keys)
    keys, values = days.keys[order], days.values[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(starts) == len(keys):
        return DailySignals(days.people, keys, values)
    lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    if len(differing := np.flatnonzero((lowest < highest).any(axis=1))):
        person, day = divmod(int(keys[starts[differing[0]]]), _KEYS_PER_PERSON)
        theirs = (pc.field("person_id") == days.people[person]) & (
            pc.field("date").cast(pa.int32()) == day - _DAY_ZERO
        )
        first, *_, second = (row for batch in table.scan() for row in batch.filter(theirs)[ROW].to_pylist())
        raise InputError(
            f"{table.name}: rows {first} and {second} are one person's day, and differ. Keep one of them."
        )
    return DailySignals(days.people, keys[starts], lowest)


def nightly(heart: Readings, steps: Readings, min_readings: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the days with enough step-free readings before 7:00, and for each their mean and the day's steps."""
    day = heart.times.astype("datetime64[D]")
    lowest, highest = PLAUSIBLE["heart_rate"]
    at_night = np.flatnonzero(
        (heart.times - day < NIGHT_ENDS) & (heart.values >= lowest) & (heart.values <= highest)
    )
    moving = steps.times[steps.values > 0].astype("datetime64[m]").astype("i8")
    still = at_night[~np.isin(heart.times[at_night].astype("datetime64[m]").astype("i8"), moving)]
    # Sorting left repeats of a reading side by side, and they must not help a night over the minimum.
    still = still[_distinct(heart)[still]]
    days, number, counts = np.unique(day[still], return_inverse=True, return_counts=True)
    rates = np.bincount(number, heart.values[still], len(days)) / counts
    walked = _distinct(steps) & (steps.values >= 0)
    totals = (
        pd.Series(steps.values[walked])
        .groupby(steps.times[walked].astype("datetime64[D]").astype("i8"))
        .sum()
    )
    values = np.column_stack([rates, totals.reindex(days.astype("i8"))])
    return days[counts >= min_readings], values[counts >= min_readings]


def _distinct(readings: Readings) -> np.ndarray:
    new = np.ones(len(readings), bool)
    new[1:] = (readings.times[1:] != readings.times[:-1]) | (readings.values[1:] != readings.values[:-1])
    return new


def has_readings(study: Study) -> bool:
    if study.has(schemas.HEART_RATE) and study.has(schemas.STEPS):
        return True
    if not study.has(_DAILY):
        raise InputError(
            f"{study.name} needs a daily table (person_id, date, resting_hr, steps), or both heart_rate and steps. "
            "`longcast wearables` writes them from device exports."
        )
    return False


def people_with_readings(study: Study) -> pd.Index:
    batches = study.table(schemas.HEART_RATE).scan(Schema("heart_rate", (schemas.PERSON_ID,)))
    return pd.Index(list({name for batch in batches for name in pc.unique(batch["person_id"]).to_pylist()}))


def computed_days(
    study: Study, devices: pd.Series, min_readings: int | None
) -> tuple[DailySignals, pd.Index]:
    """Return days from the raw readings of the people in `devices`, and those who have too few in every night."""
    keys, values, too_sparse, unknown = [], [], [], 0
    tables = study.readings([schemas.HEART_RATE, schemas.STEPS], devices.index)
    for number, ((person, (heart, steps)), device) in enumerate(zip(tables, devices, strict=True)):
        if not len(heart):
            continue
        unknown += device not in MIN_NIGHT_READINGS
        by_minute = (heart.times == heart.times.astype("datetime64[m]")).all()
        usual = (MIN_NIGHT_MINUTES if by_minute else MIN_NIGHT_READINGS).get(
            device, MIN_NIGHT_READINGS["apple"]
        )
        days, found = nightly(heart, steps, min_readings or usual)
        keys.append(_keys(np.array(number), days))
        values.append(found)
        if not len(days):
            too_sparse.append(person)
    if unknown and not min_readings:
        study.notices.note(
            f"{unknown:,} people's device is not given as Fitbit, Garmin or Apple, so their nights need the lowest "
            f"minimum, {MIN_NIGHT_READINGS['apple']} readings. Name it in a `device` column of participants."
        )
    days_found = (
        DailySignals(devices.index, np.concatenate(keys), np.concatenate(values))
        if keys
        else DailySignals.none()
    )
    return days_found, pd.Index(too_sparse)


def devices_of(study: Study) -> pd.Series:
    """Return the maker of each enrolled person's device, from participants or else from the devices table."""
    named = [pd.Series(dtype=object)]
    if study.has(DEVICES):
        named.append(study.read(DEVICES).set_index("person_id")["device"])
    if study.has(schemas.PARTICIPANTS):
        people = study.participants()
        named.append(people["device"] if "device" in people else pd.Series(None, people.index, object))
    texts = pd.concat([part.astype(object) for part in named])
    makers = {
        text: next((maker for maker in MIN_NIGHT_READINGS if maker in str(text).lower()), "")
        for text in texts.dropna().unique()
    }
    given = texts.dropna()
    return (
        given[~given.index.duplicated(keep="last")].map(makers).reindex(texts.index.unique(), fill_value="")
    )
