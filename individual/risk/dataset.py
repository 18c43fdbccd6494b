"""A study as one row of features per person, and the reason for everyone who has none."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice

import numpy as np
import pandas as pd

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import Workers
from longcast._core.parallel import Progress, parallel_map
from longcast._individual.choices import WindowRule
from longcast._individual.risk import stanford, symptoms
from longcast._individual.risk.heart import FEATURES, heart_features
from longcast._individual.risk.windows import DAYS, HeartRateWindow, NoWindowError, four_weeks
from longcast._individual.study import Readings, Study
from longcast._individual.symptoms import read_symptoms

PEOPLE_IN_MEMORY, PEOPLE_PER_TASK = 2048, 32
BLANK_REASONS = {"infection_date": "no infection date", "long_covid": "no Long COVID label"}
NO_ANSWERS = pd.DataFrame({"person_id": [], "phase": [], "symptom": []}, dtype=object)


@dataclass(frozen=True)
class Extraction:
    """How to get features from a study."""

    window: WindowRule
    resting: bool = False  # the heart rates need no masking
    workers: Workers | None = None
    progress: Progress | None = None


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A study's usable people and their features. The first three tables have the same people in the same order."""

    people: pd.DataFrame = field(repr=False)  # their rows of the participants table
    windows: pd.DataFrame = field(repr=False)  # start, coverage, fingerprint
    features: pd.DataFrame = field(repr=False)
    answers: pd.DataFrame = field(repr=False)  # person_id, phase, symptom, and date where there is one
    left_out: pd.Series = field(repr=False)  # the reason, by person
    last_day: pd.Timestamp  # of any reading or survey
    simulated: bool
    is_release: bool = False  # the Stanford study's own people, on whom the published features were chosen

    @property
    def labels(self) -> np.ndarray:
        return self.people["long_covid"].to_numpy(bool)

    @property
    def window_known(self) -> pd.Series:
        """The day after each person's window, by when the acute phase is over too."""
        return self.windows["start"] + pd.Timedelta(days=DAYS)

    @property
    def all_known(self) -> pd.Series:
        """The day after each person's window and post-acute phase."""
        after_phase = self.people["infection_date"] + pd.Timedelta(days=symptoms.PHASE_STARTS["chronic"])
        return self.window_known.clip(lower=after_phase)

    @property
    def data_through(self) -> date:
        """When the last label could be known: at twelve weeks, or at the first survey after them."""
        if self.is_release:
            return stanford.COLLECTION_ENDED
        days = [self.all_known.max()]
        if len(chronic := self.answers[self.answers["phase"] == "chronic"]):
            days.append(chronic.groupby("person_id")["date"].min().max())
        return max(days).date()

    def only(self, kept: pd.Series, reason: str) -> "Dataset":
        gone = pd.Series(reason, self.people.index[~kept])
        return replace(
            self,
            people=self.people[kept],
            windows=self.windows[kept],
            features=self.features[kept],
            answers=self.answers[~self.answers["person_id"].isin(gone.index)],
            left_out=pd.concat([self.left_out, gone]).sort_index(),
        )


def load_dataset(
    study: Study,
    how: Extraction,
    *,
    labelled: bool,
    wanted: Collection[str] = (),
    known: Collection[str] = (),
) -> Dataset:
    """Read a study, and work out each person's features.

    The `wanted` symptom features get a column even if nobody reports them. A model learnt the `known` names.
    """
    released = stanford.is_release(study)
    if released and not labelled:
        raise InputError(
            f"{study.name} is the Stanford release, which has no dates to give a risk. Use it with "
            "`risk train` or `risk evaluate`, and predict for a study with infection dates."
        )
    needed = [] if released else ["infection_date"]
    if labelled:
        needed.append("long_covid")
    people = stanford.participants(study) if released else study.participants(*needed)
    reasons = {person: BLANK_REASONS[name] for name in needed for person in people.index[people[name].isna()]}
    people = people.drop(list(reasons))
    answers = _answers(study, people, released, wanted, known)
    readings = stanford.readings(study, people.index) if released else _readings(study, people.index, how)
    finder = _WindowFinder(people.get("infection_date"), "best" if released else how.window, reasons)
    windows, heart = _heart_features(finder.windows(readings), len(people), how)
    if windows.empty:
        raise InputError(
            f"Nobody in {study.name} can be used: {tally(pd.Series(reasons))}. Check the tables."
        )
    if "date" in answers and len(answers):
        finder.last_day = max(finder.last_day, answers["date"].max())
    answers = answers[answers["person_id"].isin(windows.index)]
    return Dataset(
        people=people.loc[windows.index],
        windows=windows,
        features=heart.join(symptoms.symptom_features(answers, windows.index, wanted)),
        answers=answers,
        left_out=pd.Series(reasons, dtype=object).sort_index(),
        last_day=finder.last_day.normalize(),
        simulated=study.simulated,
        is_release=released,
    )


def tally(reasons: pd.Series) -> str:
    return "; ".join(f"{count:,} with {reason}" for reason, count in reasons.value_counts().items())


def _answers(
    study: Study, people: pd.DataFrame, released: bool, wanted: Collection[str], known: Collection[str]
) -> pd.DataFrame:
    if released and study.has(stanford.SYMPTOMS):
        return stanford.answers(study, people.index)
    if released or not study.has(schemas.SYMPTOMS):
        study.notices.note("There is no symptoms table, so only heart rate is used.")
        return NO_ANSWERS
    surveys = read_symptoms(study, may_be_empty=True)
    study.note_unknown_people(
        schemas.SYMPTOMS, (~surveys["person_id"].isin(study.participants().index)).sum()
    )
    answers = symptoms.by_phase(surveys, people["infection_date"], known)
    symptoms.refuse_near_misses(study, answers, wanted, known)
    return answers.reset_index(drop=True)


def _readings(study: Study, people: pd.Index, how: Extraction) -> Iterator[tuple[str, list[Readings]]]:
    if not how.resting and study.has(schemas.HEART_RATE) and not study.has(schemas.STEPS):
        raise InputError(
            f"There is no steps table in {study.name}, so rest can't be told from activity. Add one with "
            f"person_id, time and steps, or pass {option('resting')} if the heart rates were all taken at rest."
        )
    return study.readings(
        [schemas.HEART_RATE] if how.resting else [schemas.HEART_RATE, schemas.STEPS], people
    )


@dataclass
class _WindowFinder:
    infection_dates: pd.Series | None
    rule: WindowRule
    reasons: dict[str, str]
    last_day: pd.Timestamp = pd.Timestamp.min

    def windows(
        self, readings: Iterable[tuple[str, list[Readings]]]
    ) -> Iterator[tuple[str, HeartRateWindow]]:
        for person, (heart, *steps) in readings:
            if len(heart):
                self.last_day = max(self.last_day, pd.Timestamp(heart.times[-1]))
            infected = None if self.infection_dates is None else self.infection_dates[person].to_datetime64()
            try:
                yield person, four_weeks(heart, steps[0] if steps else None, infected, self.rule)
            except NoWindowError as reason:
                self.reasons[person] = str(reason)


def _heart_features(
    found: Iterator[tuple[str, HeartRateWindow]], expected: int, how: Extraction
) -> tuple[pd.DataFrame, pd.DataFrame]:
    facts: dict[str, tuple[np.datetime64, float, int]] = {}
    features = [np.empty((0, len(FEATURES)))]
    while block := dict(islice(found, PEOPLE_IN_MEMORY)):
        series = [window.bpm for window in block.values()]
        tasks = [series[start : start + PEOPLE_PER_TASK] for start in range(0, len(series), PEOPLE_PER_TASK)]
        facts |= {person: (one.start, one.coverage, one.fingerprint) for person, one in block.items()}
        for rows in parallel_map(_features_of_each, tasks, how.workers):
            features.append(rows)
            if how.progress:
                how.progress(sum(map(len, features)), expected)
    people = pd.Index(facts, name="person_id")
    windows = pd.DataFrame(list(facts.values()), people, ["start", "coverage", "fingerprint"])
    heart = pd.DataFrame(np.concatenate(features), people, list(FEATURES))
    return windows.astype({"start": "datetime64[ns]"}), heart


def _features_of_each(series: list[np.ndarray]) -> np.ndarray:
    return np.array([heart_features(bpm) for bpm in series])
