"""The reports of `triage train` and `triage evaluate`."""

import math
from collections.abc import Sequence

import pandas as pd
from scipy.stats import hypergeom

from longcast._individual.learning.baseline import BASELINE, BASELINE_TITLE
from longcast._individual.triage.evaluation import SYMPTOM_CAPACITY, FoldScores
from longcast._individual.triage.experiment import TriageExperiment
from longcast._individual.triage.learners import LEARNERS
from longcast.reports.charts import Chart
from longcast.reports.classifier import banners, curves_chart
from longcast.reports.formatting import UNKNOWN, fixed, percent, whole
from longcast.reports.page import Block, Fact, Facts, Folded, Report, Section, Table
from longcast.reports.triage.charts import allocation_chart, changes_chart, windows_chart
from longcast.reports.triage.ranking import left_out_blocks, model_words

HEADLINE_CAPACITY = 0.1
SIGNAL_TITLES = {"both": "Both signals", "steps": "Steps only", "heart-rate": "Heart rate only"}
SPLIT_TITLES = {"cv": "Cross-validation", "test": "Held-out 20%"}
COHORT_TITLES = {"all": "All", "high-frequency": "High-frequency", "fitbit": "Fitbit, high-frequency"}


def _rows_of(table: pd.DataFrame, **key: object) -> pd.DataFrame:
    return table[(table[list(key)] == pd.Series(key)).all(axis=1)]


def _both_splits(found: TriageExperiment, name: str) -> pd.DataFrame:
    return _rows_of(
        found.tables[name], model=found.model.settings.model, signals=found.model.settings.signals
    )


def metrics_table(metrics: pd.DataFrame) -> Table:
    def cells(row: pd.Series) -> list[str]:
        spreads = {name: row[f"{name}_sd"] for name in ("roc_auc", "pr_auc")}
        return [
            fixed(row[name]) + ("" if math.isnan(sd) else f"\xa0±\xa0{fixed(sd)}")
            for name, sd in spreads.items()
        ]

    rows = []
    for (model, signals), splits in metrics.groupby(["model", "signals"], sort=False):
        title = BASELINE_TITLE if model == BASELINE else LEARNERS[model].title
        title += "" if signals in ("both", "none") else f", {SIGNAL_TITLES[signals].lower()}"
        figures = [cell for _, row in splits.iterrows() for cell in cells(row)]
        rows.append([title, *figures, UNKNOWN, UNKNOWN][:5])
    chance = metrics["random_pr_auc"].iloc[0]
    caption = (
        "The mean ± standard deviation over the outer folds, and one figure for the held-out 20%. "
        f"In these folds a random order scores 0.50 and {fixed(chance)}."
    )
    return Table(
        ["Model", "ROC-AUC", "PR-AUC", "Held-out ROC-AUC", "Held-out PR-AUC"], rows, caption, strong=[0]
    )


def _at_capacity(found: TriageExperiment, capacity: float) -> pd.Series:
    return _rows_of(found.tables["allocation"], **found.outcomes[0].key, capacity=capacity).iloc[0]


def _headline(found: TriageExperiment) -> str:
    top, everyone = _at_capacity(found, HEADLINE_CAPACITY), _at_capacity(found, 1.0)
    ranked, at_random = percent(top["positivity"]), percent(top["random_positivity"])
    by_luck = hypergeom.sf(
        int(top["positives"]) - 1, everyone["tests"], round(everyone["positives"]), top["tests"]
    )
    verdict = "." if by_luck < 0.05 else ": no better than luck could do."
    return f"With tests for one person in ten, {ranked} of tests were positive, against {at_random} at random{verdict}"


def _allocation_section(found: TriageExperiment) -> Section:
    first, top, everyone = found.outcomes[0], _at_capacity(found, HEADLINE_CAPACITY), _at_capacity(found, 1.0)
    facts = [
        Fact(
            f"{fixed(top['positivity'] / top['random_positivity'], 1)}×",
            "the positives that random tests find",
        ),
        Fact(
            percent(top["positives"] / everyone["positives"]),
            "of all positives found with a tenth of the tests",
        ),
        Fact(fixed(found.tables["metrics"]["roc_auc"].iloc[0]), "ROC-AUC on people it had not seen"),
    ]
    lines = {
        SIGNAL_TITLES[one.settings.signals]: _rows_of(found.tables["allocation"], **one.key)
        for one in found.outcomes
        if one.split == "cv" and one.settings.model == first.settings.model
    }
    rows = [
        [
            SPLIT_TITLES[row.split],
            f"{100 * row.capacity:g}%",
            whole(row.tests),
            *map(percent, (row.positivity, row.random_positivity)),
        ]
        for row in _both_splits(found, "allocation").itertuples()
    ]
    table = Table(["Split", "Capacity", "Tests", "Positive", "At random"], rows)
    return Section(
        "What the ranking gains", [Facts(facts), allocation_chart(lines), Folded("Every capacity", [table])]
    )


def _curves(outcomes: Sequence[FoldScores], split: str, by_model: bool, caption: str) -> list[Chart]:
    first = outcomes[0].settings
    rankings = {
        LEARNERS[one.settings.model].title if by_model else SIGNAL_TITLES[one.settings.signals]: one.rankings
        for one in outcomes
        if one.split == split
        and one.rankings
        and (one.settings.signals == first.signals if by_model else one.settings.model == first.model)
    }
    return [curves_chart(rankings, caption)] if len(rankings) > by_model else []


def _accuracy_section(found: TriageExperiment) -> Section:
    title = LEARNERS[found.model.settings.model].title
    blocks: list[Block] = [
        "Features are selected, scaled and tuned inside each fold, and a person's tests never stand on both sides.",
        metrics_table(found.tables["metrics"]),
        *_curves(found.outcomes, "cv", False, f"{title}: the mean over the folds, and their middle half."),
    ]
    more = [
        *_curves(found.outcomes, "test", False, f"{title} on the held-out 20%."),
        *_curves(found.outcomes, "cv", True, "Each model under cross-validation."),
    ]
    return Section(
        "How well it tells positives from negatives",
        [*blocks, Folded("More curves", more)] if more else blocks,
    )


def _symptom_section(found: TriageExperiment) -> Section:
    counts = _both_splits(found, "by_symptoms")
    if set(counts["symptoms"]) == {"not asked"}:
        return Section(
            "With and without symptoms", ["Nobody who tested positive answered a survey of symptoms."]
        )
    rows = [
        [
            row.symptoms.capitalize(),
            SPLIT_TITLES[row.split],
            f"{whole(row.found)} of {whole(row.positives)}",
            percent(row.found / row.positives),
        ]
        for row in counts.itertuples()
    ]
    caption = (
        f"Positives who get a test when {percent(SYMPTOM_CAPACITY)} of people can; at random, that share would. "
        "Symptoms count from 21 days before the test through its day, and the model never sees them."
    )
    return Section(
        "With and without symptoms",
        [Table(["Positives", "Split", "Tested", "Share"], rows, caption, labels=2)],
    )


def _feature_blocks(found: TriageExperiment) -> list[Block]:
    features, model = found.tables["features"], found.model
    rows = [
        [
            row["feature"]
            .replace("resting_hr", "resting rate")
            .replace("z_score", "z-score")
            .replace("_", ", ")
            .capitalize(),
            fixed(row["t"], 1),
            "< 0.001" if row["adjusted_p"] < 0.001 else fixed(row["adjusted_p"], 3),
            fixed(row["weight"]) if row["used"] and "weight" in row else "yes" if row["used"] else UNKNOWN,
        ]
        for _, row in features.iterrows()
    ]
    tuned = ", ".join(f"{name} = {value}" for name, value in model.tuned.items())
    caption = "t is above zero where positives are higher. Features overlap, so a single weight says little."
    return [
        f"Fitted to all the tests, the model uses {len(model.features)} of {len(features)} features "
        f"in {model.window}, with {tuned}.",
        Folded(
            "The features",
            [
                Table(
                    ["Feature", "t", "Adjusted p", "Weight" if "weight" in features else "Used"],
                    rows,
                    caption,
                )
            ],
        ),
    ]


def _cohort_section(cohorts: pd.DataFrame) -> Section:
    rows = [
        [
            COHORT_TITLES[row.cohort],
            whole(row.tests),
            whole(row.positives),
            fixed(row.cv_roc_auc),
            fixed(row.cv_pr_auc),
        ]
        for row in cohorts.itertuples()
    ]
    caption = (
        "Cross-validated within each cohort; a dash means too few tests. High-frequency people have enough raw "
        "readings each night, and the rest have their device's daily values."
    )
    return Section("Cohorts", [Table(["Cohort", "Tests", "Positive", "ROC-AUC", "PR-AUC"], rows, caption)])


def _report(
    title: str, found: TriageExperiment, own_sections: Sequence[Section], notes: Sequence[str]
) -> Report:
    sections = [
        _allocation_section(found),
        _accuracy_section(found),
        _symptom_section(found),
        *own_sections,
        Section("Tests that were left out", left_out_blocks(found.tables["left_out"], "Tests", notes)),
    ]
    return Report(title, _headline(found), sections, model_words(found.model), banners(found.model.simulated))


def training_report(found: TriageExperiment, notes: Sequence[str]) -> Report:
    return _report(
        "Test allocation: the model", found, [Section("What it looks at", _feature_blocks(found))], notes
    )


def evaluation_report(found: TriageExperiment, notes: Sequence[str]) -> Report:
    charts = [changes_chart(found.tables["changes"]), windows_chart(found.tables["windows"])]
    sections = [
        Section("What changes before a test", [*charts, *_feature_blocks(found)]),
        _cohort_section(found.tables["cohorts"]),
    ]
    return _report("Test allocation: evaluation", found, sections, notes)
