"""The report of `risk evaluate`."""

from __future__ import annotations

import math
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from longcast._core.notices import Notices
from longcast._individual.learning.baseline import BASELINE
from longcast._individual.learning.metrics import Confusion
from longcast._individual.risk.evaluation import ForestComparison
from longcast._individual.risk.explain import CaseStudy
from longcast._individual.risk.model import describe_people
from longcast._individual.risk.scoring import feature_words
from longcast._individual.risk.trials import margin_of_error
from longcast.reports import classifier
from longcast.reports.charts import GREY, INK, Chart
from longcast.reports.formatting import UNKNOWN, counted, fixed, percent, whole
from longcast.reports.page import Block, Folded, Report, Section, Table
from longcast.reports.risk.report import FORESTS, importance_chart, people_section, plan_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AREAS = {"roc_auc": "ROC-AUC", "pr_auc": "PR-AUC"}
FALSE_DISCOVERY_RATE = 0.05
MAX_SYMPTOMS = 45
SHUFFLED = (
    "The labels were shuffled as a check. ROC-AUCs should lie near 0.5, give or take the luck of one shuffle."
)


def _with_range(mean: float, lower: float, upper: float) -> str:
    return f"{fixed(mean, 3)} ({fixed(lower)} to {fixed(upper)})"


def area_table(metrics: pd.DataFrame) -> Table:
    rows = [
        [
            FORESTS[row["model"]],
            *(_with_range(row[area], row[f"{area}_lower"], row[f"{area}_upper"]) for area in AREAS),
            *(fixed(row[f"train_{area}"], 3) for area in AREAS),
        ]
        for row in metrics.to_dict("records")
    ]
    margin = metrics[[f"{area}_mean_margin" for area in AREAS]].max(axis=None)
    return Table(
        ["Model", *AREAS.values(), *(f"{name}, training" for name in AREAS.values())],
        rows,
        "Means over the trials, with the range of 95% of them. The paper's intervals are those of the mean, "
        f"here at most ±{fixed(margin, 3)}; they shrink with more trials and say nothing about other people. "
        "A wide gap between training and test shows overfitting.",
    )


def _difference_table(differences: pd.DataFrame) -> Table:
    rows = [
        [
            f"{FORESTS[row.model]} − {FORESTS[row.minus].lower()}",
            AREAS[row.metric],
            _with_range(row.difference, row.lower, row.upper),
            f"±{fixed(row.margin_95)}",
            percent(row.share_ahead, 0),
        ]
        for row in differences.itertuples()
    ]
    headers = ["Models", "Area", "Difference", "95% margin", "Trials ahead"]
    caption = "Both models on the same split. A difference within its margin could be luck in who took part."
    return Table(headers, rows, caption, labels=2)


def _discrimination(found: ForestComparison) -> Section:
    roc, pr = (
        {FORESTS[model]: np.array(getattr(outcome, curve)) for model, outcome in found.outcomes.items()}
        for curve in ("roc", "pr")
    )
    caption = "On the test people: the mean curve, and the middle half of the trials."
    blocks: list[Block] = [
        classifier.mean_curves_chart(roc, pr, found.dataset.labels.mean(), caption),
        area_table(found.metrics),
    ]
    if len(found.differences):
        blocks.append(_difference_table(found.differences))
    return Section("Telling cases from others", blocks)


def _decisions(found: ForestComparison) -> Section:
    means = {
        FORESTS[row["model"]]: Confusion(*(row[cell.name] for cell in fields(Confusion)))
        for row in found.metrics.to_dict("records")
    }
    typical = {FORESTS[model]: cells for model, cells in found.case.matrices.items()}
    return Section(
        "Thresholds and calibration",
        [
            "Each trial sets its threshold by the best F1 on its training people, out of bag.",
            classifier.confusion_table(means, "Test people, averaged over the trials.", decimals=1),
            classifier.confusion_table(typical, "Test people in the most typical trial."),
            classifier.calibration_chart(
                {FORESTS[model]: bins for model, bins in found.calibration.items()},
                "People in groups of equal size, by their mean risk in the trials that tested them.",
            ),
        ],
    )


def _shap_chart(case: CaseStudy, shap: pd.DataFrame) -> Chart:
    order = shap.abs().mean().sort_values(ascending=False).index
    # Golden-ratio steps spread the points of a row evenly.
    heights = np.arange(len(order)) + 0.6 * (np.arange(len(shap))[:, None] * 0.618 % 1 - 0.5)
    ranks = case.values[order].rank()
    levels = ((ranks - ranks.min()) / (ranks.max() - ranks.min())).fillna(0)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.scatter(shap[order], heights, s=12, c=levels.to_numpy().ravel(), cmap="coolwarm", linewidths=0)
        axes.scatter(
            shap[order][case.rescued],
            heights[case.rescued],
            s=26,
            facecolors="none",
            edgecolors=INK,
            linewidths=0.7,
        )
        classifier.label_rows(axes, [feature_words(name).capitalize() for name in order])
        axes.set_xlabel("SHAP value")

    caption = (
        f"The {FORESTS[case.model].lower()} forest in the most typical trial. Each dot is a test person: red for a "
        "high value or a reported symptom, blue for the opposite. Dots on the right raise the vote."
    )
    if case.rescued.any():
        caption += f" Rings mark the {counted(case.rescued.sum(), 'case')} that symptoms alone missed."
    return Chart(caption, draw, height=0.8 + 0.32 * len(order), narrow_height=0.8 + 0.4 * len(order))


def _features(found: ForestComparison) -> Section:
    first, *others = (
        importance_chart(own.set_index("feature")["importance"], str(model))
        for model, own in found.importances.groupby("model", sort=False)
    )
    shap: Block = (
        'SHAP values need an extra: run `pip install ".[explain]"` in the Longcast folder.'
        if found.case.shap is None
        else _shap_chart(found.case, found.case.shap)
    )
    folded = [Folded("The other forests", others)] if others else []
    return Section("Features", [plan_words(found.plan), first, *folded, shap])


def _heat_map(cells: pd.DataFrame) -> Chart:
    commonest = cells.groupby("symptom")["people"].sum().nlargest(MAX_SYMPTOMS).index
    grid = cells[cells["symptom"].isin(commonest)].pivot(index="symptom", columns="phase")
    phases = list(cells["phase"].unique())
    residuals = grid["residual"][phases].sort_values(phases[0], ascending=False)
    significant = grid["q"].loc[residuals.index, phases].to_numpy() < FALSE_DISCOVERY_RATE
    reach = max(3.0, residuals.abs().max(axis=None))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        edges = (np.arange(size + 1) - 0.5 for size in residuals.shape[::-1])
        axes.pcolormesh(*edges, residuals, cmap="RdBu_r", vmin=-reach, vmax=reach, edgecolors="white")
        for (row, column), value in np.ndenumerate(residuals):
            text = fixed(value, 1) + ("*" if significant[row, column] else "")
            axes.text(
                column,
                row,
                text,
                ha="center",
                va="center",
                color="white" if abs(value) > 0.6 * reach else INK,
            )
        classifier.label_rows(axes, [name.replace("_", " ").capitalize() for name in residuals.index])
        axes.set_xticks(range(len(phases)), [phase.replace("_", "-").capitalize() for phase in phases])
        axes.xaxis.tick_top()

    caption = (
        "How much more (red) or less (blue) often each symptom is reported in a phase than the totals imply, in "
        "standard deviations. * marks a Benjamini–Hochberg false discovery rate under 5%."
    )
    return Chart(caption, draw, height=0.6 + 0.27 * len(residuals))


def _p_value(p: float) -> str:
    return UNKNOWN if math.isnan(p) else "<0.001" if p < 0.001 else fixed(p, 3)


def _cohort_table(cohort: pd.DataFrame) -> Table:
    def cell(row: dict[str, Any], group: str) -> str:
        return (
            percent(row[group], 0)
            if row["level"]
            else f"{fixed(row[group], 1)} ({fixed(row[f'{group}_sd'], 1)})"
        )

    rows = [
        [
            ": ".join(filter(None, [row["trait"].replace("_", " "), row["level"]])),
            *(whole(row["known"]), cell(row, "long_covid"), cell(row, "others")),
            *(_p_value(row["p"]), _p_value(row["q"])),
        ]
        for row in cohort.to_dict("records")
    ]
    return Table(
        ["Trait", "Known for", "Long COVID", "Others", "p", "Adjusted p"],
        rows,
        "Shares with Fisher's test, or means (SD) with a t-test. Bold rows pass Benjamini–Hochberg at 5%.",
        strong=np.flatnonzero(cohort["q"] < FALSE_DISCOVERY_RATE).tolist(),
    )


def _headline(found: ForestComparison) -> str:
    """Say whether heart rate adds to symptoms or, without those, whether it beats age and sex or chance."""
    areas = found.trials.pivot(index="trial", columns="model", values="roc_auc").assign(chance=0.5)
    if "combined" in areas:
        gain, verdicts = (
            areas["combined"] - areas["symptoms"],
            ("adds to", "adds nothing clear to", "takes away from"),
        )
        other = "symptoms"
        figures = f"{fixed(areas['combined'].mean())} with it and {fixed(areas['symptoms'].mean())} without"
    else:
        yardstick = BASELINE if BASELINE in areas else "chance"
        gain, verdicts = (
            areas["heart_rate"] - areas[yardstick],
            ("beats", "does not clearly beat", "does worse than"),
        )
        other = yardstick.replace("_", " ")
        figures = f"{fixed(areas['heart_rate'].mean())} against {fixed(areas[yardstick].mean())}"
    lower, upper = gain.mean() - margin_of_error(gain), gain.mean() + margin_of_error(gain)
    verdict = verdicts[0 if lower > 0 else 2 if upper < 0 else 1]
    return (
        f"Heart rate {verdict} {other}: the ROC-AUC is {figures}, a difference of {fixed(gain.mean())} "
        f"(95% interval {fixed(lower)} to {fixed(upper)})."
    )


def evaluation_report(found: ForestComparison, shuffled: bool, notices: Notices) -> Report:
    count, baseline = (
        found.trials["trial"].nunique(),
        found.metrics.set_index("model")["roc_auc"].get(BASELINE),
    )
    sections = [_discrimination(found), _decisions(found), _features(found)]
    if found.symptoms_by_phase["phase"].nunique() > 1:
        sections.append(Section("Symptoms by phase", [_heat_map(found.symptoms_by_phase)]))
    if len(found.cohort):
        sections.append(Section("The cohort", [_cohort_table(found.cohort)]))
    return Report(
        "Long COVID risk: evaluation",
        _headline(found),
        [*sections, people_section(found.dataset, notices.notes)],
        ("" if baseline is None else f"Age and sex alone give {fixed(baseline)}. ")
        + f"Trained and tested on {describe_people(found.dataset)}. Each of {count:,} trials tests 30% of them.",
        ([SHUFFLED] if shuffled else []) + notices.banners + classifier.banners(found.dataset.simulated),
    )
