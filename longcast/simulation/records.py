"""The health records that a simulated population would leave behind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from longcast._core.seeds import generator
from longcast.simulation.population import Era, Population

# Cardiac, respiratory, mental health and neurological, with the first two as common as in Bova et al.
LONG_COVID_CODES = {
    **{"R00.2": 0.16, "R07.9": 0.14, "I49.9": 0.04, "R06.02": 0.16, "J45.909": 0.06},
    **{"F41.1": 0.12, "F32.9": 0.08, "F43.23": 0.06, "G47.00": 0.07, "R51.9": 0.07, "G43.909": 0.04},
}
# Other categories than those above, so that no true case is hidden by the look-back.
BACKGROUND_CODES = ("I10", "J44.9", "F33.1", "G62.9", "R42", "I48.91")
ILLNESS_CODES = ("J06.9", "R50.9", "B34.9")
ROUTINE_CODES = ("Z00.00", "Z23", "M54.50", "M25.561", "H52.13", "K21.9", "L70.0", "S93.401A", "E78.5")
CODES = (*LONG_COVID_CODES, *BACKGROUND_CODES, *ILLNESS_CODES, *ROUTINE_CODES, "U07.1", "U09.9")
SETTINGS = ("outpatient", "inpatient")

PASC_CODE_BEGAN = np.datetime64("2021-10-01")
NEW_YEAR = np.datetime64("2018-01-01")
BACKGROUND_PER_YEAR = 0.04
CHRONIC = 0.05
PEOPLE_PER_BATCH = 50_000


@dataclass(frozen=True)
class _Events:
    person: np.ndarray  # positions in the batch of people
    day: np.ndarray
    code: np.ndarray  # positions in CODES
    inpatient: np.ndarray | bool = False

    def repeated(self, times: np.ndarray, mean_gap: int, random: np.random.Generator) -> "_Events":
        later = 1 + random.exponential(mean_gap, times.sum()).astype(int)
        return _Events(self.person.repeat(times), self.day.repeat(times) + later, self.code.repeat(times))


def simulate_records(
    population: Population,
    *,
    seed: int,
    background: bool = True,
    routine_visits: float = 4,
    through: date | None = None,
) -> dict[str, pd.DataFrame]:
    """Return the tables `people`, `infections` and `diagnoses`, as they stood on the day `through`.

    `background` adds diagnoses that meet the case definition by chance. `routine_visits` is the mean
    number of unrelated diagnoses a person, which sets the size of the table and changes no count.
    """
    batches = diagnosis_batches(
        population, seed=seed, background=background, routine_visits=routine_visits, through=through
    )
    return {**registers(population, through), "diagnoses": as_frame(batches)}


def as_frame(batches: Iterator[pa.Table]) -> pd.DataFrame:
    return pa.concat_tables(batches).to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)


def registers(population: Population, through: date | None = None) -> dict[str, pd.DataFrame]:
    """Return the tables `people` and `infections`. The column `simulated` lets a report say what they are."""
    infections = population.infections[["person_id", "date", "hospitalized", "vaccinated"]]
    return {
        "people": population.people.assign(simulated=True),
        "infections": infections[infections["date"] <= pd.Timestamp(through or population.era.last_day)],
    }


def diagnosis_batches(
    population: Population,
    *,
    seed: int,
    background: bool = True,
    routine_visits: float = 4,
    through: date | None = None,
) -> Iterator[pa.Table]:
    """Yield the diagnoses, some people at a time, so that any number of them can be written."""
    era = population.era
    owner = pd.Index(population.people["person_id"]).get_indexer(population.infections["person_id"])
    for first in range(0, len(population.people), PEOPLE_PER_BATCH):
        people = population.people[first : first + PEOPLE_PER_BATCH]
        here = (owner >= first) & (owner < first + PEOPLE_PER_BATCH)
        infections, person = population.infections[here], owner[here] - first
        events = [
            *_acute(infections, person, generator(seed, "acute", first)),
            *_long_covid(infections, person, generator(seed, "long covid", first)),
            *_unrelated(len(people), routine_visits, era, generator(seed, "unrelated", first)),
        ]
        if background:
            events += _background(len(people), era, generator(seed, "background", first))
        yield _recorded(events, people, era, np.datetime64(through, "D") if through else era.last_day)


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]")


def _codes(
    among: Sequence[str], count: int, random: np.random.Generator, chances: Sequence[float] | None = None
) -> np.ndarray:
    return random.choice(np.array([CODES.index(code) for code in among], np.int8), count, p=chances)


def _at_random(
    people: int,
    each: float,
    codes: Sequence[str],
    era: Era,
    random: np.random.Generator,
    since: np.datetime64 | None = None,
) -> _Events:
    since = era.records_begin if since is None else max(since, era.records_begin)
    person = np.arange(people).repeat(random.poisson(each, people))
    day = since + random.integers(0, (era.last_day - since).astype(int) + 1, len(person))
    return _Events(person, day, _codes(codes, len(person), random))


def _acute(infections: pd.DataFrame, person: np.ndarray, random: np.random.Generator) -> Iterator[_Events]:
    admitted, day = infections["hospitalized"].to_numpy(), _days(infections["date"])
    seen = admitted | (random.random(len(day)) < 0.7)
    visit = day + random.integers(0, 5, len(day))
    yield _Events(person[seen], visit[seen], _codes(["U07.1"], seen.sum(), random), admitted[seen])
    ill = random.random(len(day)) < 0.4
    yield _Events(person[ill], day[ill], _codes(ILLNESS_CODES, ill.sum(), random))


def _long_covid(
    infections: pd.DataFrame, person: np.ndarray, random: np.random.Generator
) -> Iterator[_Events]:
    case = infections["long_covid"].to_numpy()
    person, day = person[case], _days(infections["diagnosis_date"])[case]
    codes = _codes(list(LONG_COVID_CODES), len(day), random, list(LONG_COVID_CODES.values()))
    first = _Events(person, day, codes)
    yield first
    yield first.repeated(random.poisson(1.5, len(day)), 60, random)
    coded = (day >= PASC_CODE_BEGAN) & (random.random(len(day)) < 0.12)
    pasc = _Events(person[coded], day[coded], _codes(["U09.9"], coded.sum(), random))
    yield pasc
    yield pasc.repeated(random.poisson(1, coded.sum()), 40, random)


def _unrelated(
    people: int, routine_visits: float, era: Era, random: np.random.Generator
) -> Iterator[_Events]:
    # U09.9 after infections that nobody recorded.
    yield _at_random(people, 0.004, ["U09.9"], era, random, since=PASC_CODE_BEGAN)
    colds = _at_random(people, 1.2, ILLNESS_CODES, era, random)
    in_winter = 0.6 + 0.4 * np.cos(2 * np.pi * (colds.day - NEW_YEAR).astype(int) / 365.25)
    caught = random.random(len(in_winter)) < in_winter
    yield _Events(colds.person[caught], colds.day[caught], colds.code[caught])
    yield _at_random(people, routine_visits, ROUTINE_CODES, era, random)


def _background(people: int, era: Era, random: np.random.Generator) -> Iterator[_Events]:
    years = (era.last_day - era.records_begin).astype(int) / 365.25
    yield _at_random(people, BACKGROUND_PER_YEAR * years, BACKGROUND_CODES, era, random)
    # A chronic condition is seen twice a year, so the look-back should rule it out.
    chronic = np.flatnonzero(random.random(people) < CHRONIC)
    first_day = era.records_begin + random.integers(0, 180, len(chronic))
    codes = _codes(BACKGROUND_CODES, len(chronic), random)
    for visit in range(int(2 * years) + 1):
        yield _Events(chronic, first_day + 180 * visit, codes)


def _recorded(events: Sequence[_Events], people: pd.DataFrame, era: Era, through: np.datetime64) -> pa.Table:
    """Return the events that fell inside each person's enrolment, once each, by person and date."""
    person, day, code, inpatient = (
        np.concatenate([np.broadcast_to(getattr(some, name), some.person.shape) for some in events])
        for name in ("person", "day", "code", "inpatient")
    )
    start, end = _days(people["start_date"]), np.fmin(_days(people["end_date"]), through)
    enrolled = np.flatnonzero((day >= start[person]) & (day <= end[person]))
    key = (person << 32) + ((day - era.records_begin).astype(int) << 8) + code
    rows = enrolled[np.unique(key[enrolled], return_index=True)[1]]
    return pa.table(
        {
            "person_id": pa.DictionaryArray.from_arrays(
                person[rows].astype(np.int32), pa.array(people["person_id"])
            ),
            "date": day[rows],
            "code": pa.DictionaryArray.from_arrays(code[rows], CODES),
            "setting": pa.DictionaryArray.from_arrays(inpatient[rows].astype(np.int8), SETTINGS),
        }
    )
