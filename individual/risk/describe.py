"""Who is in a study, and which symptoms belong to which phase."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from longcast._core.tables import numbers
from longcast._individual.learning.metrics import benjamini_hochberg
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.symptoms import PHASE_STARTS
from longcast._individual.symptoms import NO_SYMPTOMS

NOT_TRAITS = ("infection_date", "long_covid", "simulated")
MAX_LEVELS = 12  # a column with more is free text or an identifier


def symptoms_by_phase(answers: pd.DataFrame) -> pd.DataFrame:
    """Return people reporting each symptom in each phase, against what the totals alone would lead one to expect."""
    reports = answers.loc[
        answers["symptom"] != NO_SYMPTOMS, ["person_id", "phase", "symptom"]
    ].drop_duplicates()
    counts = pd.crosstab(reports["symptom"], reports["phase"])
    counts = counts[[phase for phase in PHASE_STARTS if phase in counts]]
    observed = counts.to_numpy(float).ravel()
    expected = np.outer(counts.sum(axis=1), counts.sum()).ravel() / max(len(reports), 1)
    residual = (observed - expected) / np.sqrt(expected)
    cells = pd.MultiIndex.from_product([counts.index, counts.columns], names=["symptom", "phase"])
    columns = {
        "people": observed,
        "expected": expected,
        "residual": residual,
        "p": 2 * stats.norm.sf(abs(residual)),
    }
    return pd.DataFrame(columns, cells).reset_index().assign(q=benjamini_hochberg(columns["p"]))


def cohort_table(dataset: Dataset) -> pd.DataFrame:
    """Return each trait among people with and without Long COVID: a mean and its SD, or a level's share."""
    rows = [
        (trait, *row)
        for trait in dataset.people.columns.drop(list(NOT_TRAITS), errors="ignore")
        for row in _compare(dataset.people[trait], dataset.people["long_covid"].astype(bool))
    ]
    columns = ["trait", "level", "known", "long_covid", "others", "long_covid_sd", "others_sd", "p"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(q=benjamini_hochberg(table["p"]))


def _compare(cells: pd.Series, labels: pd.Series) -> Iterator[tuple[object, ...]]:
    texts = cells.dropna().astype(str)
    texts = texts[~texts.str.lower().isin(set(numbers.BLANK_MARKS) - {"none"})]
    labels, levels = labels[texts.index], sorted(texts.unique())
    if labels.nunique() < 2 or len(levels) < 2:
        return
    decimal = numbers.evident_decimal(levels) or "point"
    values = texts.map({text: numbers.parse_number(text, decimal) for text in levels})
    if len(levels) > 2 and values.notna().all():
        cases, others = values[labels], values[~labels]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a group without spread
            p = stats.ttest_ind(cases, others).pvalue
        yield "", len(values), cases.mean(), others.mean(), cases.std(), others.std(), p
    elif len(levels) <= MAX_LEVELS:
        flags = texts.str.lower().map(numbers.FLAGS)
        if flags.notna().all():
            texts, levels = flags.map({True: "yes", False: "no"}), ["yes"]
        # Two levels make one test, not two.
        for level in levels[:1] if len(levels) == 2 else levels:
            has = texts == level
            p = stats.fisher_exact(np.bincount(2 * has + labels, minlength=4).reshape(2, 2)).pvalue
            yield level, len(has), has[labels].mean(), has[~labels].mean(), np.nan, np.nan, p
