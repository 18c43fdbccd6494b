"""What the users of `risk` should know about their input and their model."""

from collections.abc import Collection, Iterator

import pandas as pd

from longcast._core.calendar import day_label
from longcast._core.caller import option
from longcast._core.errors import listing
from longcast._individual.learning.metrics import WEAK_ROC_AUC
from longcast._individual.risk import symptoms
from longcast._individual.risk.dataset import Dataset, tally
from longcast._individual.risk.model import RiskModel
from longcast._individual.risk.scoring import Scores, feature_words
from longcast._individual.risk.selection import FeaturePlan, rarer_label
from longcast.reports.formatting import counted, fixed
from longcast.reports.risk.report import FORESTS

RELIABLE_PER_LABEL = 20


def _input_notes(dataset: Dataset, used: Collection[str], known: Collection[str] = ()) -> Iterator[str]:
    yield from symptoms.unknown_names_note(dataset.answers, known)
    if len(dataset.left_out):
        yield f"Left out: {tally(dataset.left_out)}."
    asked = dataset.features[[name for name in used if symptoms.phase_of(name)]]
    if len(never := asked.columns[(asked.count() >= 100) & (asked.sum() == 0)]):
        words = listing(map(feature_words, never))
        yield f"Nobody reports {words}. Check that the survey asks, and under which name."


def training_notes(
    dataset: Dataset, plan: FeaturePlan, grown: Collection[str], wanted: Collection[str]
) -> Iterator[str]:
    yield from _input_notes(dataset, plan.symptoms)
    if len(dataset.answers) and (lacking := [f"'{FORESTS[name]}'" for name in wanted if name not in grown]):
        yield f"Too few people answered the surveys for these forests: {listing(lacking)}."
    if (rarer := rarer_label(dataset.labels)) < RELIABLE_PER_LABEL:
        yield f"One label has only {rarer} people, so every figure is very uncertain."


def prediction_notes(scores: Scores, dataset: Dataset, model: RiskModel, cut: pd.Timestamp) -> Iterator[str]:
    yield from _input_notes(dataset, model.features, model.known_symptoms)
    if model.simulated:
        yield "The model was trained on simulated people. Its risks say nothing about real patients."
    if (best := max(one.calibration.roc_auc for one in model.classifiers.values())) < WEAK_ROC_AUC:
        yield (
            f"The model's best out-of-bag ROC-AUC was {fixed(best)}, where chance gives 0.50, so these risks "
            "barely tell people apart. Train on more people, or with symptom surveys."
        )
    if scores.in_training:
        yield (
            f"The model was trained on {scores.in_training:,} of these people. Each is scored only by the trees "
            "that never saw them."
        )
    if early := int((dataset.window_known < pd.Timestamp(model.data_through)).sum()):
        yield (
            f"The model's training data were complete on {day_label(model.data_through)}, which delays the "
            f"available_date of {counted(early, 'person', 'people')}. For a backtest, train on earlier people."
        )
    if scores.awaited:
        yield (
            f"For {counted(scores.awaited, 'person', 'people')}, weeks 5–12 are not over by {day_label(cut)}, so "
            f"their post-acute symptoms wait. Pass {option('as_of')} if the data are complete to a later day."
        )
