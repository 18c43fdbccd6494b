"""Everything that training and evaluation find out about a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from longcast._core.errors import MissingExtraError, require
from longcast._core.notices import Notices
from longcast._core.options import Workers
from longcast._core.parallel import Progress
from longcast._core.seeds import generator
from longcast._individual.learning.baseline import baseline_traits
from longcast._individual.study import Study
from longcast._individual.triage import describe
from longcast._individual.triage.cases import MIN_GROUPS_PER_RESULT, Cases, groups_per_result, load_cases
from longcast._individual.triage.evaluation import (
    FoldScores,
    allocation_table,
    baseline_metrics,
    evaluate,
    main_split,
    symptom_table,
)
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.settings import Cohort, ModelName, TriageSettings
from longcast._individual.triage.training import Examples, fit

RELIABLE_POSITIVES = 30


@dataclass(frozen=True)
class TriageExperiment:
    model: TriageModel  # the first variant, fitted to every test in its cohort
    outcomes: list[FoldScores]  # that variant's cross-validation comes first
    tables: dict[str, pd.DataFrame]


def available(models: Sequence[ModelName], notices: Notices) -> list[ModelName]:
    """Return the models that can run. Without XGBoost the others still do, unless it is the only one."""
    try:
        if "xgboost" in models:
            require("xgboost", extra="boost")
    except MissingExtraError as error:
        if len(models) == 1:
            raise
        notices.note(f"The model xgboost was left out. {error}")
        return [name for name in models if name != "xgboost"]
    return list(models)


def run_experiment(
    study: Study,
    variants: Sequence[TriageSettings],
    group: str | None,
    seed: int,
    workers: Workers,
    progress: Progress | None,
    *,
    compare: bool,
) -> TriageExperiment:
    """Validate each variant, and fit the first to every test.

    With `compare`, also try the first on the other cohorts, and describe windows and days.
    """
    settings = variants[0]
    cases = load_cases(study, settings, group)
    examples, rows = Examples.of(cases, settings), np.flatnonzero(cases.histories.in_cohort(settings.cohort))
    others = _other_cohorts(cases, settings, seed) if compare else []
    found = evaluate(cases, examples, [*variants, *others], seed, workers, progress)
    outcomes = [one for one in found if one.settings.cohort == settings.cohort]
    model, selection = fit(examples, rows, settings, generator(seed, "triage", "final"))
    metrics, main = [one.metrics() for one in outcomes], main_split(cases, settings, seed)
    if (traits := baseline_traits(study, pd.Index(cases.tests["person_id"]))) is not None:
        metrics += baseline_metrics([one for one in outcomes if one.settings == settings], traits, main)
    tables = {
        "metrics": pd.DataFrame(metrics),
        "allocation": allocation_table(outcomes),
        "by_symptoms": symptom_table(outcomes, cases),
        "features": describe.feature_table(selection, model),
        "left_out": cases.left_out,
    }
    if compare:
        tables |= {
            "cohorts": _cohort_table(cases, settings, found),
            "windows": describe.window_grid(cases, main.train),
            "changes": describe.changes_by_day(cases, main.train),
        }
    used = cases.tests.iloc[rows]
    model = replace(
        model,
        trained_on=f"{len(used):,} tests of {used['person_id'].nunique():,} people, {used['result'].sum():,} positive",
        data_through=used["test_date"].max().date(),
        simulated=study.simulated,
        roc_auc=float(tables["metrics"].query("split == 'cv'")["roc_auc"].iloc[0]),
    )
    study.notices.note(*_notes(bool(selection.passed.any()), outcomes[0], int(used["result"].sum())))
    return TriageExperiment(model, outcomes, tables)


def _other_cohorts(cases: Cases, settings: TriageSettings, seed: int) -> list[TriageSettings]:
    """Return the other cohorts that have enough tests to learn from."""
    others = [replace(settings, cohort=cohort) for cohort in get_args(Cohort) if cohort != settings.cohort]
    trained = [main_split(cases, other, seed).train for other in others]
    counts = [groups_per_result(cases.groups[rows], cases.labels[rows]) for rows in trained]
    return [other for other, count in zip(others, counts, strict=True) if count >= MIN_GROUPS_PER_RESULT]


def _cohort_table(cases: Cases, settings: TriageSettings, outcomes: Sequence[FoldScores]) -> pd.DataFrame:
    rows = []
    for cohort in get_args(Cohort):
        labels = cases.labels[cases.histories.in_cohort(cohort)]
        row = {"cohort": cohort, "tests": len(labels), "positives": int(labels.sum())}
        measured = {
            one.split: one.metrics() for one in outcomes if one.settings == replace(settings, cohort=cohort)
        }
        for split in ("cv", "test"):
            row |= {
                f"{split}_{name}": measured.get(split, {}).get(name, np.nan) for name in ("roc_auc", "pr_auc")
            }
        rows.append(row)
    return pd.DataFrame(rows)


def _notes(any_passed: bool, validated: FoldScores, positives: int) -> list[str]:
    notes = []
    if not any_passed:
        notes.append("No feature passed the t-tests with Benjamini–Hochberg at 0.05, so all were kept.")
    if empty := sum(not fold.selection.passed.any() for fold in validated.folds):
        notes.append(
            f"In {empty} of {len(validated.folds)} folds no feature passed, and all were kept there."
        )
    if positives < RELIABLE_POSITIVES:
        notes.append(f"With only {positives} positive tests, every figure here is rough.")
    return notes
