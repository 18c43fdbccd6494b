"""The tests that a model learns from, each with its 60 days, its result and its group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from longcast._core import schemas
from longcast._core.caller import option
from longcast._core.errors import InputError, suggestion
from longcast._core.tables.schema import header_key
from longcast._individual.study import Study
from longcast._individual.symptoms import NO_SYMPTOMS, read_symptoms
from longcast._individual.triage.days import devices_of, reported_days
from longcast._individual.triage.histories import USABLE, Histories, histories, tally
from longcast._individual.triage.settings import DETECTION_DAYS, HISTORY_DAYS, TriageSettings

MIN_GROUPS_PER_RESULT = 5


@dataclass(frozen=True)
class Cases:
    """Every test with enough data, whatever its cohort."""

    tests: pd.DataFrame  # person_id, test_date, result, group, symptoms
    histories: Histories
    left_out: pd.DataFrame  # person_id, test_date, reason

    @property
    def labels(self) -> np.ndarray:
        return self.tests["result"].to_numpy(bool)

    @property
    def groups(self) -> np.ndarray:
        return self.tests["group"].to_numpy()


def groups_per_result(groups: np.ndarray, labels: np.ndarray) -> int:
    """Return how many groups hold the rarer result."""
    return min(len(np.unique(groups[labels])), len(np.unique(groups[~labels])))


def load_cases(study: Study, settings: TriageSettings, group: str | None) -> Cases:
    tests = _tests(study, group)
    dates = tests["test_date"].to_numpy("datetime64[D]")
    reported = reported_days(study, dates.min() - HISTORY_DAYS, dates.max() - 1)
    found = histories(study, reported, devices_of(study), pd.Index(tests["person_id"]), dates, settings)
    reasons = found.reasons(settings.cohort)
    used = tests[reasons == ""]
    if groups_per_result(used["group"].to_numpy(), used["result"].to_numpy(bool)) < MIN_GROUPS_PER_RESULT:
        positives = int(used["result"].sum())
        raise InputError(
            f"Triage needs positive tests from {MIN_GROUPS_PER_RESULT} {'groups' if group else 'people'} and "
            f"negative ones from as many. {positives:,} positive and {len(used) - positives:,} negative tests can be "
            f"used. Left out: {tally(reasons) or 'none'}. Add tests, or the wearable data before them."
        )
    usable = found.faults == USABLE
    kept = tests[usable].reset_index(drop=True)
    left_out = tests[["person_id", "test_date"]].assign(reason=reasons)[reasons != ""].reset_index(drop=True)
    return Cases(kept.assign(symptoms=_symptoms(study, kept)), found[usable], left_out)


def _tests(study: Study, group: str | None) -> pd.DataFrame:
    """Return one row for each person and day, in that order."""
    rows = study.read(schemas.TESTS)
    rows = rows.sort_values(["person_id", "test_date"])
    by_day = rows.assign(group=_groups(study, rows, group)).groupby(["person_id", "test_date"])
    tests = by_day[["result", "group"]].max()
    if mixed := int((tests["result"] != by_day["result"].min()).sum()):
        study.notices.note(
            f"tests: a positive and a negative on one day count as one positive ({mixed:,} times)."
        )
    return tests.reset_index()


def _groups(study: Study, tests: pd.DataFrame, column: str | None) -> np.ndarray:
    """Number the groups of related tests.

    Tests are related if they share a person or a value of `column`, even at one remove.
    """
    person, people = pd.factorize(tests["person_id"])
    if column is None:
        return person
    enrolled = study.participants() if study.has(schemas.PARTICIPANTS) else pd.DataFrame()
    columns = {**enrolled.reindex(tests["person_id"]).to_dict("series"), **tests.to_dict("series")}
    values = next(
        (values for name, values in reversed(columns.items()) if header_key(name) == header_key(column)), None
    )
    if values is None:
        raise InputError(
            f"{option('group')}: neither tests nor participants has a column '{column}'.{suggestion(column, columns)} "
            "Name one that they have."
        )
    value, distinct = pd.factorize(values)
    size, given = len(people) + len(distinct), value >= 0
    links = coo_array((np.ones(given.sum()), (person[given], len(people) + value[given])), (size, size))
    return connected_components(links, directed=False)[1][person]


def _symptoms(study: Study, tests: pd.DataFrame) -> np.ndarray:
    """Return whether any symptom was reported in the detection period or on the day of the test."""
    status = np.full(len(tests), "not asked", object)
    if study.has(schemas.SYMPTOMS):
        answers = read_symptoms(study, may_be_empty=True)
        pairs = tests[["person_id", "test_date"]].reset_index().merge(answers, on="person_id")
        pairs = pairs[(pairs["test_date"] - pairs["date"]).dt.days.between(0, DETECTION_DAYS)]
        status[pairs["index"]] = "asymptomatic"
        status[pairs["index"][pairs["symptom"] != NO_SYMPTOMS]] = "symptomatic"
    return status
