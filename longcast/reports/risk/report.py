"""The reports of `risk train` and `risk predict`. They count people and name none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from longcast._core.calendar import day_label
from longcast._core.notices import Notices
from longcast._individual.learning.baseline import BASELINE, BASELINE_TITLE
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.model import RiskModel
from longcast._individual.risk.scoring import feature_words
from longcast._individual.risk.selection import FeaturePlan
from longcast.reports.charts import BLUE, Chart, count_axis
from longcast.reports.classifier import banners, bar_chart
from longcast.reports.formatting import counted, fixed, percent, whole
from longcast.reports.page import Block, Bullets, Folded, Report, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORESTS = {
    "combined": "Combined",
    "symptoms": "Symptoms",
    "heart_rate": "Heart rate",
    "acute": "Heart rate, acute symptoms",
    "post_acute_only": "Heart rate, post-acute symptoms",
    BASELINE: BASELINE_TITLE,
}
STAGES = {**FORESTS, "post_acute": FORESTS["combined"]}


def importance_chart(importances: pd.Series, forest: str) -> Chart:
    words = importances.rename(lambda name: feature_words(name).capitalize())
    return bar_chart(
        words, f"{FORESTS[forest]} forest: what its trees split on.", "Share of the fall in impurity"
    )


def plan_words(plan: FeaturePlan) -> str:
    settings = plan.settings
    forest = (
        f"Each forest has {settings.trees} trees, at most {settings.depth} deep, with at least "
        f"{counted(settings.leaf, 'person', 'people')} in a leaf."
    )
    if not plan.held_aside:
        return f"The features are those that Uwakwe et al. (2025) published. {forest}"
    return (
        f"The features and settings were chosen on {len(plan.held_aside):,} of these people, who count in "
        f"training and never in a test or in calibration. {forest}"
    )


def people_section(dataset: Dataset, notes: Sequence[str]) -> Section:
    blocks: list[Block] = [
        f"{counted(len(dataset.people), 'person', 'people')} used. Their four-week windows have a median of "
        f"{percent(dataset.windows['coverage'].median())} of half hours measured."
    ]
    if "infection_date" in dataset.people:
        waits = (dataset.windows["start"] - dataset.people["infection_date"]).dt.days
        blocks.append(
            f"{percent((waits < 7).mean())} of the windows start within a week of the infection, and "
            f"{percent((waits >= 84).mean())} after week 12, when Long COVID is no longer a prediction."
        )
    if len(dataset.left_out):
        rows = [[f"With {reason}", whole(count)] for reason, count in dataset.left_out.value_counts().items()]
        blocks.append(Table(["Left out", "People"], rows, "left_out.csv names each of them."))
    return Section("People", [*blocks, *([Folded("Notes on the input", [Bullets(notes)])] if notes else [])])


def forest_table(metrics: pd.DataFrame) -> Table:
    rows = [
        [
            FORESTS[row.model],
            whole(row.people),
            *map(fixed, (row.roc_auc, row.pr_auc)),
            *map(percent, (row.threshold, row.mean_if_case, row.mean_if_not)),
        ]
        for row in metrics.itertuples()
    ]
    return Table(
        ["Model", "People", "ROC-AUC", "PR-AUC", "Threshold", "Mean risk, cases", "Mean risk, others"],
        rows,
        "Each person is scored by the trees that never saw them, and age and sex by cross-validation. "
        "The threshold gives the best F1.",
    )


def training_report(
    dataset: Dataset, plan: FeaturePlan, model: RiskModel, metrics: pd.DataFrame, notices: Notices
) -> Report:
    fullest = "combined" if "combined" in model.classifiers else "heart_rate"
    classifier = model.classifiers[fullest]
    importances = pd.Series(classifier.forest.importances(len(classifier.features)), classifier.features)
    baseline = metrics.set_index("model")["roc_auc"].get(BASELINE)
    yardstick = "chance gives 0.50" if baseline is None else f"age and sex alone give {fixed(baseline)}"
    return Report(
        "Long COVID risk model",
        f"The {FORESTS[fullest].lower()} forest has an out-of-bag ROC-AUC of "
        f"{fixed(classifier.calibration.roc_auc)}, where {yardstick}.",
        [
            Section("Forests", [forest_table(metrics), plan_words(plan)]),
            Section("Features", [importance_chart(importances.sort_values(ascending=False), fullest)]),
            people_section(dataset, notices.notes),
        ],
        f"Trained on {model.trained_on}. Its data were complete on {day_label(model.data_through)}.",
        [*notices.banners, *banners(model.simulated)],
    )


def _latest(risk: pd.DataFrame) -> pd.DataFrame:
    return risk.drop_duplicates("person_id", keep="last")


def stage_table(risk: pd.DataFrame) -> Table:
    rows = [
        [
            STAGES[str(stage)],
            whole(len(own)),
            percent(own["risk"].mean()),
            whole(own["above_threshold"].sum()),
        ]
        for stage, own in _latest(risk).groupby("stage")
    ]
    return Table(["Latest risk rests on", "People", "Mean risk", "Above the threshold"], rows)


def _spread_chart(risks: pd.Series) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.hist(100 * risks, bins=20, range=(0, 100), color=BLUE, rwidth=0.9)
        axes.set(xlabel="Risk (%)", ylabel="People", xlim=(0, 100))
        count_axis(axes)

    return Chart("Each person's latest risk.", draw)


def prediction_report(dataset: Dataset, model: RiskModel, risk: pd.DataFrame, notes: Sequence[str]) -> Report:
    latest = _latest(risk)
    stages = (
        "A person gets a first risk once four weeks of heart rate are in, and a second at twelve weeks if "
        "they answered a post-acute survey. risk.csv has both, with the main reasons for each."
    )
    return Report(
        "Long COVID risk",
        f"The mean risk of Long COVID among {counted(len(latest), 'person', 'people')} is "
        f"{percent(latest['risk'].mean())}.",
        [
            Section("Risks", [_spread_chart(latest["risk"]), stage_table(risk), stages]),
            people_section(dataset, notes),
        ],
        f"The model was trained on {model.trained_on}. It may do worse on people unlike them.",
        banners(dataset.simulated or model.simulated),
    )
