"""Who should get scarce diagnostic tests, from changes in resting heart rate and steps."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import get_args

import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.options import DEFAULT_SEED, DateOrder, DecimalMark, ParseOptions, Workers
from longcast._core.parallel import Progress
from longcast._core.tables.dates import option_date
from longcast._individual.saved import refuse_other_model
from longcast._individual.study import Study, StudySource
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.ranking import rank
from longcast._individual.triage.settings import Cohort, Goal, ModelName, Settings, Signals, Window
from longcast.output.folder import PathLike
from longcast.reports.page import Report
from longcast.reports.triage.ranking import ranking_notes, ranking_report
from longcast.study_outputs import write_result


@dataclass(frozen=True)
class TriageFindings:
    metrics: pd.DataFrame  # by model, signals and split ("cv" or "test")
    allocation: pd.DataFrame = field(repr=False)  # positivity at each capacity
    by_symptoms: pd.DataFrame = field(repr=False)
    features: pd.DataFrame = field(repr=False)
    left_out: pd.DataFrame = field(repr=False)  # person_id, test_date, reason
    notes: list[str]
    report: Report = field(repr=False)


@dataclass(frozen=True)
class TriageTraining(TriageFindings):
    model: TriageModel = field(repr=False)


@dataclass(frozen=True)
class TriageEvaluation(TriageFindings):
    cohorts: pd.DataFrame = field(repr=False)
    windows: pd.DataFrame = field(repr=False)  # features that pass, by the window's end and length
    changes: pd.DataFrame = field(repr=False)  # from baseline, by day before the test


@dataclass(frozen=True)
class TriageRanking:
    ranking: pd.DataFrame  # everyone who could be scored, likeliest first; `selected` marks the list
    left_out: pd.DataFrame = field(repr=False)  # person_id, reason
    notes: list[str]
    report: Report = field(repr=False)


def triage_train(
    study: StudySource,
    *,
    out: PathLike | None = None,
    model: ModelName = "logistic",
    signals: Signals = "both",
    cohort: Cohort = "all",
    group: str | None = None,
    window_end: int = Window.end,
    window_days: int = Window.days,
    search_window: bool = False,
    tune_for: Goal = "pr-auc",
    min_readings: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: Progress | None = None,
) -> TriageTraining:
    """Fit one model to all of a study's tests, and measure how such a model does on people it has not seen.

    `study` is a folder, or a mapping from table name to DataFrame or path: tests, and daily or both heart_rate
    and steps; optionally participants and symptoms. A person's tests always share a fold, and so do those with
    one value in the column `group`. Features summarise `window_days` days, the last `window_end` before the test,
    unless `search_window` picks these in each fold. `out` gets the model, report.html and the result's tables.
    """
    from longcast._individual.triage import experiment
    from longcast.reports.triage.report import training_report

    refuse_other_model(out, "triage")
    settings = Settings(
        model, signals, cohort, Window(window_end, window_days), search_window, tune_for, min_readings
    )
    experiment.available([model])
    opened = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    found = experiment.run(opened, [settings], group, seed, Workers(jobs), progress, compare=False)
    result = TriageTraining(
        **found.tables, notes=found.notes, report=training_report(found), model=found.model
    )
    if out is not None:
        write_result(out, result, opened, found.model.saved())
    return result


def triage_evaluate(
    study: StudySource,
    *,
    out: PathLike | None = None,
    model: ModelName | Sequence[ModelName] | None = None,
    cohort: Cohort = "all",
    group: str | None = None,
    window_end: int = Window.end,
    window_days: int = Window.days,
    search_window: bool = False,
    tune_for: Goal = "pr-auc",
    min_readings: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: Progress | None = None,
) -> TriageEvaluation:
    """Compare models under nested cross-validation and on a held-out 20%, as in Duke's study of test allocation.

    `model` names one or several; by default all five run. The first is also tried on steps alone, on heart rate
    alone and in each cohort. The other options are those of `triage_train`. `out` gets report.html and a CSV
    file for each table of the result.
    """
    from longcast._individual.triage import experiment
    from longcast.reports.triage.report import evaluation_report

    asked = dict.fromkeys([model] if isinstance(model, str) else model or get_args(ModelName))
    (first, *rest), missing = experiment.available(list(asked))
    settings = Settings(
        first, "both", cohort, Window(window_end, window_days), search_window, tune_for, min_readings
    )
    variants = [replace(settings, signals=signals) for signals in get_args(Signals)]
    variants += [replace(settings, model=name) for name in rest]
    opened = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    opened.notes += missing
    found = experiment.run(opened, variants, group, seed, Workers(jobs), progress, compare=True)
    result = TriageEvaluation(**found.tables, notes=found.notes, report=evaluation_report(found))
    if out is not None:
        write_result(out, result, opened)
    return result


def triage_rank(
    study: StudySource,
    *,
    model: PathLike | TriageModel | TriageTraining,
    date: datetime.date | str,
    tests: int,
    out: PathLike | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> TriageRanking:
    """Rank everyone in the study from their data before `date`, and select the first `tests` of them.

    `model` is the folder or the result of `triage_train`. `out` gets ranking.csv, left_out.csv (the people who
    can't be scored, and why) and report.html.
    """
    if not isinstance(tests, Integral) or tests < 1:
        raise InputError(f"{option('tests')} must be a whole number of at least 1, not {tests}.")
    day = option_date(date, "date")
    model = model.model if isinstance(model, TriageTraining) else model
    model = model if isinstance(model, TriageModel) else TriageModel.load(model)
    opened = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    morning = rank(opened, model, day, tests)
    notes = [*opened.notes, *ranking_notes(morning, model, day, tests)]
    report = ranking_report(morning, model, day, notes, opened.simulated)
    result = TriageRanking(morning.ranking, morning.left_out, notes, report)
    if out is not None:
        write_result(out, result, opened)
    return result
