"""Who should get scarce diagnostic tests, from changes in resting heart rate and steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, get_args

import pandas as pd

from longcast._individual.saved import refuse_other_model
from longcast._individual.triage.experiment import TriageExperiment, available, run_experiment
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.settings import Signals
from longcast.api.signature import takes
from longcast.api.study import StudyResult, TrainingResult, open_study
from longcast.options.triage import TriageEvaluateOptions, TriageTrainOptions
from longcast.reports.page import Report, Section
from longcast.reports.triage.report import evaluation_report, metrics_table, training_report


@dataclass(kw_only=True, eq=False, repr=False)
class TriageFindings(StudyResult):
    table_names: ClassVar[Sequence[str]] = ("metrics", "allocation", "by_symptoms", "features", "left_out")

    metrics: pd.DataFrame  # by model, signals and split ("cv" or "test")
    allocation: pd.DataFrame  # positivity at each capacity
    by_symptoms: pd.DataFrame
    features: pd.DataFrame
    left_out: pd.DataFrame  # person_id, test_date, reason
    experiment: TriageExperiment

    def summary(self) -> Sequence[Section]:
        return [Section(self.headline, [metrics_table(self.metrics)])]


@dataclass(kw_only=True, eq=False, repr=False)
class TriageTraining(TriageFindings, TrainingResult[TriageModel]):
    """A trained `model`, which `triage_rank` takes, and how such a model does on unseen people."""

    def make_report(self) -> Report:
        return training_report(self.experiment, self.notes)


@dataclass(kw_only=True, eq=False, repr=False)
class TriageEvaluation(TriageFindings):
    """How models, signals and cohorts compare with testing at random."""

    table_names = (*TriageFindings.table_names, "cohorts", "windows", "changes")

    cohorts: pd.DataFrame
    windows: pd.DataFrame  # features that pass, by the window's end and length
    changes: pd.DataFrame  # from baseline, by day before the test

    def make_report(self) -> Report:
        return evaluation_report(self.experiment, self.notes)


@takes(TriageTrainOptions)
def triage_train(options: TriageTrainOptions) -> TriageTraining:
    """Fit one model to all of a study's tests, and measure how such a model does on people it has not seen.

    The study has tests, and daily or both heart_rate and steps; optionally participants and symptoms.
    A person's tests always share a fold. `out` gets the model, report.html and the result's tables.
    """
    refuse_other_model(options.out, TriageModel.kind)
    study = open_study(options)
    (model,) = available([options.model], study.notices)
    variants = [options.settings(model, options.signals)]
    found = run_experiment(
        study, variants, options.group, options.seed, options.workers, options.progress, compare=False
    )
    return TriageTraining(**found.tables, experiment=found, model=found.model).finished(study, options)


@takes(TriageEvaluateOptions)
def triage_evaluate(options: TriageEvaluateOptions) -> TriageEvaluation:
    """Compare models under nested cross-validation and on a held-out 20%, as in Duke's study of test allocation.

    The study is that of `triage_train`. `out` gets report.html and a CSV file for each table of the result.
    """
    study = open_study(options)
    asked = dict.fromkeys(options.model or TriageEvaluateOptions.model)
    first, *rest = available(list(asked), study.notices)
    variants = [options.settings(first, signals) for signals in get_args(Signals)]
    variants += map(options.settings, rest)
    found = run_experiment(
        study, variants, options.group, options.seed, options.workers, options.progress, compare=True
    )
    return TriageEvaluation(**found.tables, experiment=found).finished(study, options)
