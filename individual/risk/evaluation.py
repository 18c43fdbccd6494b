"""Everything that `risk evaluate` finds out about a study."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from longcast._core.options import Workers
from longcast._core.parallel import Progress
from longcast._core.seeds import generator
from longcast._individual.learning.baseline import baseline_traits
from longcast._individual.learning.metrics import calibration
from longcast._individual.risk import describe, trials
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.explain import CaseStudy, case_study
from longcast._individual.risk.selection import MIN_PER_LABEL, FeaturePlan, rarer_label
from longcast._individual.study import Study


@dataclass(frozen=True, kw_only=True)
class ForestComparison:
    dataset: Dataset = field(repr=False)  # the people compared
    plan: FeaturePlan
    outcomes: dict[str, trials.TrialResults] = field(repr=False)
    trials: pd.DataFrame
    metrics: pd.DataFrame
    differences: pd.DataFrame
    importances: pd.DataFrame
    calibration: dict[str, pd.DataFrame]
    case: CaseStudy
    symptoms_by_phase: pd.DataFrame
    cohort: pd.DataFrame


def shuffled(dataset: Dataset, seed: int) -> Dataset:
    labels = generator(seed, "shuffled labels").permutation(dataset.labels)
    return replace(dataset, people=dataset.people.assign(long_covid=labels))


def _comparable(dataset: Dataset, plan: FeaturePlan) -> tuple[Dataset, list[str]]:
    """Return the people and models to compare.

    Paired differences need the same people in every model. With too few, heart rate stands alone.
    """
    complete = dataset.features[list(plan.symptoms)].notna().all(axis=1)
    testable = complete.to_numpy() & ~dataset.people.index.isin(plan.held_aside)
    if not plan.symptoms or rarer_label(dataset.labels[testable]) < MIN_PER_LABEL:
        return dataset, ["heart_rate"]
    return dataset.only(complete, "an unanswered acute or post-acute survey"), list(trials.COMPARED)


def evaluate(
    study: Study,
    dataset: Dataset,
    plan: FeaturePlan,
    count: int,
    seed: int,
    workers: Workers | None,
    progress: Progress | None,
) -> ForestComparison:
    dataset, models = _comparable(dataset, plan)
    design = trials.TrialDesign.of(
        dataset, plan, models, seed, baseline_traits(study, dataset.people.index, dataset.people)
    )
    outcomes = trials.run_trials(design, count, workers, progress)
    table = trials.trial_table(outcomes)
    return ForestComparison(
        dataset=dataset,
        plan=plan,
        outcomes=outcomes,
        trials=table,
        metrics=trials.summary(table),
        differences=trials.paired_differences(table),
        importances=trials.importance_table(design, outcomes),
        calibration={model: _calibration(dataset.labels, outcome) for model, outcome in outcomes.items()},
        case=case_study(design, table),
        symptoms_by_phase=describe.symptoms_by_phase(dataset.answers),
        cohort=describe.cohort_table(dataset),
    )


def _calibration(labels: np.ndarray, outcome: trials.TrialResults) -> pd.DataFrame:
    tested = outcome.times_tested > 0
    risks = outcome.risk_sums[tested] / outcome.times_tested[tested]
    return calibration(labels[tested], risks, bins=int(np.clip(len(risks) // 25, 3, 10)))
