"""The reports of `severity`. Nothing in them is one person's record."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core.errors import listing
from longcast._core.schemas import DAILY_MEASURES
from longcast._core.severity import SeverityShare
from longcast._individual.learning.baseline import BASELINE, BASELINE_TITLE
from longcast._individual.learning.metrics import calibration
from longcast._individual.severity.evaluation import MEASURES, HeldOutScores
from longcast._individual.severity.fitting import Pairs
from longcast._individual.severity.model import SeverityModel
from longcast._individual.severity.narrative import HISTORY
from longcast.reports.charts import BLUE, GREY, ORANGE, Chart, legend
from longcast.reports.classifier import banners, calibration_chart
from longcast.reports.forecast.severity_share import share_sentence
from longcast.reports.formatting import counted, fixed, percent, whole
from longcast.reports.page import Block, Bullets, Fact, Facts, Folded, Highlighted, Report, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABELS = {
    "network": "Network",
    "xgboost": "XGBoost",
    "last-score": "Same as last time",
    BASELINE: BASELINE_TITLE,
}
PHRASES = {"network": "the network", "xgboost": "XGBoost", "last-score": "repeating the last score"}
SHOWN_WORDS = 10
BINS = 8
PEOPLE_PER_BIN = 20


def severity_report(
    evaluation: HeldOutScores, pairs: Pairs, network: str, notes: Sequence[str], trained: SeverityModel | None
) -> Report:
    """Report on held-out scores. `network` describes it in a sentence, and `trained` is a saved model under test."""
    metrics, index = evaluation.metrics().set_index("model"), evaluation.index
    used = trained.best if trained and trained.best in metrics.index else evaluation.best
    design = (
        f"A model trained on {trained.trained_on} was tested on {pairs.in_words} that it had not seen."
        if trained
        else f"From {pairs.in_words}. Each model was trained five times, on 80% of the people, "
        "and tested on the rest."
    )
    facts = [
        Fact(f"{fixed(metrics.loc[used, 'mae'], 1)} points", f"off on average (MAE), out of {index.maximum}"),
        Fact(percent(metrics.loc[used, "accuracy"]), f"put on the right side of {index.threshold}"),
        Fact(percent(metrics.loc[used, "coverage_90"]), "fell inside their 90% interval"),
    ]
    caption = (
        "Errors are in points. Accuracy, precision and recall are for a predicted score of "
        f"{index.threshold} or more."
        + ("" if trained else " Each figure is the mean of five splits, ± their standard deviation.")
    )
    choice = f"Predictions come from {PHRASES[used]}, which had the least squared error in validation."
    if trained and used != trained.best:
        choice = f"Predictions come from {PHRASES[trained.best]}, which was left out of this test."
    return Report(
        title="Severity in three months",
        headline=_headline(metrics, used),
        standfirst=design,
        banners=banners(pairs.simulated),
        sections=[
            Section("", [Facts(facts)]),
            Section("The models", [choice, metrics_table(evaluation.metrics(), caption)]),
            *_calibration(evaluation, used),
            *_saliency(evaluation),
            Section("Data and method", [Bullets([*_method(pairs, network), *notes])]),
        ],
    )


def _headline(metrics: pd.DataFrame, used: str) -> str:
    if used == "last-score":
        return "In validation, no model predicted the PASC score better than repeating the last one."
    error, baseline = (fixed(metrics.loc[name, "rmse"], 1) for name in (used, "last-score"))
    subject = "The network" if used == "network" else LABELS[used]
    return (
        f"{subject} predicts the PASC score three months ahead with an error (RMSE) of {error} points, "
        f"against {baseline} for repeating the last score."
    )


def metrics_table(metrics: pd.DataFrame, caption: str = "") -> Table:
    """Return a column for each model, which fits a phone."""
    names = {"mse": "MSE", "rmse": "RMSE", "mae": "MAE", "coverage_90": "In 90% interval"}

    def cell(model: pd.Series, measure: str) -> str:
        mean, sd = model[measure], model[f"{measure}_sd"]
        if measure in ("mse", "rmse", "mae"):
            decimals = 1 if measure == "mse" else 2
            return fixed(mean, decimals) + ("" if pd.isna(sd) else f" ± {fixed(sd, decimals)}")
        return percent(mean, 0) + ("" if pd.isna(sd) else f" ± {whole(100 * sd)}")

    models = [model for _, model in metrics.iterrows()]
    rows = [
        [names.get(measure, measure.capitalize()), *(cell(model, measure) for model in models)]
        for measure in MEASURES
    ]
    return Table(["Measure", *metrics["model"].map(LABELS)], rows, caption, strong=[MEASURES.index("rmse")])


def _calibration(evaluation: HeldOutScores, used: str) -> list[Section]:
    rows = evaluation.held_out[evaluation.held_out["model"] == used]
    bins = min(BINS, rows["person_id"].nunique() // PEOPLE_PER_BIN)
    if bins < 2:
        return []
    threshold = evaluation.index.threshold
    chances = calibration(rows["observed"] >= threshold, rows["probability"], bins)
    caption = f"The predicted chance of scoring {threshold} or more, against the share who did."
    charts = [_outcomes_chart(rows, bins, evaluation), calibration_chart({LABELS[used]: chances}, caption)]
    return [Section("Predicted and observed", charts)]


def _outcomes_chart(rows: pd.DataFrame, bins: int, evaluation: HeldOutScores) -> Chart:
    edges = np.quantile(rows["predicted"], np.linspace(0, 1, bins + 1)[1:-1])
    groups = rows.groupby(np.searchsorted(edges, rows["predicted"]))
    means, observed = groups[["predicted", "observed", "lower_90", "upper_90"]].mean(), groups["observed"]

    def draw(figure: Figure) -> None:
        axes, across = figure.subplots(), means["predicted"]
        band = means["lower_90"], means["upper_90"]
        axes.fill_between(across, *band, color=BLUE, alpha=0.15, linewidth=0, label="90% interval")
        axes.vlines(
            across, observed.quantile(0.05), observed.quantile(0.95), BLUE, label="Middle 90% observed"
        )
        axes.plot(across, means["observed"], "o", color=BLUE, label="Mean observed")
        axes.plot(across, across, color=GREY, linestyle=":", linewidth=1.2)
        axes.axhline(evaluation.index.threshold, color=ORANGE, linewidth=1, label="Threshold")
        axes.set(
            xlabel="Predicted score", ylabel="Score three months later", ylim=(0, evaluation.index.maximum)
        )
        legend(figure, axes)

    caption = "Tested visits, grouped by their predicted score. On the dotted line, the mean is as predicted."
    return Chart(caption, draw, height=3.6)


def _saliency(evaluation: HeldOutScores) -> list[Section]:
    words = evaluation.saliency
    if words.empty:
        return []

    def table(shown: pd.DataFrame, caption: str = "") -> Table:
        rows = [
            [token, fixed(mean), fixed(most), whole(people)] for token, mean, most, people in shown.values
        ]
        return Table(["Word", "Mean gate", "Highest", "People"], rows, caption)

    blocks: list[Block] = [
        "A gate from 0 to 1 sends each word to the branch that predicts (1) or to the branch for "
        "confounders (0). A low gate does not show that a fact is ignored, since the backbone also carries "
        "it into other words; nor does a high gate show a cause.",
        Highlighted(evaluation.example),
        "The narrative is a composite of medians and common answers, and no one's record. "
        "Darker words have higher gates.",
        table(words.head(SHOWN_WORDS), "The highest gates among tested people. # stands for a number."),
    ]
    if len(rest := words.iloc[SHOWN_WORDS:]):
        blocks.append(Folded(f"The other {len(rest):,} words", [table(rest)]))
    return [Section("What the network attends to", blocks)]


def _method(pairs: Pairs, network: str) -> list[str]:
    rows, index = pairs.rows, pairs.index
    history = [name.removeprefix(HISTORY).replace("_", " ") for name in rows if name.startswith(HISTORY)]
    worn = rows[list(DAILY_MEASURES)].notna().any(axis=1).mean()
    return [
        f"The score is the {index.year} RECOVER index of symptoms; {index.threshold} or more marks likely "
        f"Long COVID. {percent((rows['next_score'] >= index.threshold).mean())} of the later visits reached it.",
        f"History used: {listing(history, 30) or 'none'}. Symptoms were known for "
        f"{percent(rows['symptoms'].notna().mean())} of the pairs, and wearable means for {percent(worn)}.",
        network or "The network was left out.",
    ]


def prediction_report(
    severity: pd.DataFrame, unscored: int, model: str, why: str, share: SeverityShare, notes: Sequence[str]
) -> Report:
    """Describe the predictions as a whole. `why` says how the `model` was chosen."""
    blocks: list[Block] = [sentence] if (sentence := share_sentence(share)) else []
    if unscored:
        blocks.append(f"No scored visit: {counted(unscored, 'person', 'people')}, in unscored.csv.")
    return Report(
        title="Severity in three months",
        headline=f"Scored {counted(len(severity), 'person', 'people')} with {model}, {why}.",
        sections=[Section("", blocks), *([Section("Notes", [Bullets(notes)])] if notes else [])],
        banners=banners(bool(severity["simulated"].any())),
    )
