"""Long COVID risk per person, from wearable heart rate and symptoms."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import get_args

import pandas as pd

from longcast._core.calendar import day_label
from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.options import DEFAULT_SEED, DateOrder, DecimalMark, ParseOptions, Workers
from longcast._core.parallel import Progress
from longcast._core.tables.dates import option_date
from longcast._individual.learning.metrics import WEAK_ROC_AUC
from longcast._individual.risk import evaluation, scoring, symptoms
from longcast._individual.risk.dataset import Dataset, Extraction, load_dataset, tally
from longcast._individual.risk.model import RiskModel, train
from longcast._individual.risk.selection import PUBLISHED, FeatureChoice, Plan, make_plan, rarer_label
from longcast._individual.risk.windows import WindowRule
from longcast._individual.saved import refuse_other_model
from longcast._individual.study import Study, StudySource
from longcast.output.folder import PathLike
from longcast.reports.formatting import counted, fixed
from longcast.reports.page import Report
from longcast.reports.risk.report import FORESTS, prediction_report, training_report
from longcast.study_outputs import write_result

TRIALS = range(2, 100_001)
RELIABLE_PER_LABEL = 20


@dataclass(frozen=True)
class RiskTraining:
    model: RiskModel
    metrics: pd.DataFrame  # a row for each forest, out of bag
    left_out: pd.DataFrame = field(repr=False)  # person_id, reason
    notes: list[str]
    report: Report = field(repr=False)


@dataclass(frozen=True)
class RiskEvaluation:
    metrics: pd.DataFrame  # a row for each forest: means over the trials, and their spread
    differences: pd.DataFrame = field(repr=False)
    trials: pd.DataFrame = field(repr=False)
    importances: pd.DataFrame = field(repr=False)
    symptoms_by_phase: pd.DataFrame = field(repr=False)
    cohort: pd.DataFrame = field(repr=False)
    features: pd.DataFrame = field(repr=False)  # a row for each person
    left_out: pd.DataFrame = field(repr=False)
    notes: list[str]
    report: Report = field(repr=False)


@dataclass(frozen=True)
class RiskPrediction:
    risk: pd.DataFrame = field(repr=False)  # as `forecast(risk=...)` takes it
    left_out: pd.DataFrame = field(repr=False)
    notes: list[str]
    report: Report = field(repr=False)


def risk_train(
    study: StudySource,
    *,
    out: PathLike | None = None,
    features: FeatureChoice = "published",
    window: WindowRule = "first",
    resting: bool = False,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: Progress | None = None,
) -> RiskTraining:
    """Train and calibrate the heart-rate, symptom and combined forests.

    `study` is a folder, or a mapping from table name to DataFrame or path, with participants, heart_rate,
    steps (unless the heart rates are all `resting`) and optionally symptoms. `features="select"` runs the
    paper's selection. The `window` is by default the one that `risk_predict` uses, so that the calibration
    holds there. `out` gets the model, report.html, metrics.csv and left_out.csv.
    """
    refuse_other_model(out, "risk")
    opened = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    how = Extraction(window, resting, Workers(jobs, scheduler), progress)
    dataset = _labelled(opened, how, features)
    plan = make_plan(dataset, features, seed, how.workers)
    model = train(dataset, plan, seed)
    metrics = pd.DataFrame(
        {"model": name, "people": len(one.fingerprints), **asdict(one.calibration)}
        for name, one in model.classifiers.items()
    ).drop(columns=["slope", "intercept"])
    notes = _training_notes(opened, dataset, plan, grown=model.classifiers, wanted=plan.forests)
    result = RiskTraining(
        model, metrics, _left_out(dataset), notes, training_report(dataset, plan, model, metrics, notes)
    )
    if out is not None:
        write_result(out, result, opened, model.saved())
    return result


def risk_evaluate(
    study: StudySource,
    *,
    out: PathLike | None = None,
    features: FeatureChoice = "published",
    window: WindowRule = "best",
    resting: bool = False,
    trials: int = 1000,
    shuffle_labels: bool = False,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: Progress | None = None,
) -> RiskEvaluation:
    """Test the three forests on `trials` random 70/30 splits of the people, as Uwakwe et al. (2025) did.

    The study and options are those of `risk_train`, but the `window` is by default the paper's.
    `shuffle_labels` shuffles them before anything is chosen, as a check that nothing leaks.
    `out` gets report.html and a CSV file for each table of the result.
    """
    from longcast.reports.risk.evaluation import evaluation_report

    if trials not in TRIALS:
        raise InputError(f"{option('trials')} must be from {TRIALS[0]} to {TRIALS[-1]:,}, not {trials}.")
    opened = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    how = Extraction(window, resting, Workers(jobs, scheduler), progress)
    dataset = _labelled(opened, how, features)
    dataset = evaluation.shuffled(dataset, seed) if shuffle_labels else dataset
    plan = make_plan(dataset, features, seed, how.workers)
    found = evaluation.evaluate(dataset, plan, trials, seed, how.workers, progress)
    notes = _training_notes(
        opened, found.dataset, plan, grown=found.outcomes, wanted=("combined", "symptoms")
    )
    windows = dataset.windows[["start", "coverage"]].add_prefix("window_")
    result = RiskEvaluation(
        found.metrics,
        found.differences,
        found.trials,
        found.importances,
        found.symptoms_by_phase,
        found.cohort,
        windows.join(dataset.features).reset_index(),
        _left_out(found.dataset),
        notes,
        evaluation_report(found, shuffle_labels, notes),
    )
    if out is not None:
        write_result(out, result, opened)
    return result


def risk_predict(
    study: StudySource,
    *,
    model: PathLike | RiskModel | RiskTraining,
    out: PathLike | None = None,
    as_of: date | str | None = None,
    resting: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: Progress | None = None,
) -> RiskPrediction:
    """Each person's risk after four weeks, and again after twelve if they answered a post-acute survey.

    `model` is the folder or the result of `risk_train`. A risk is given once its weeks are over by `as_of`,
    which is by default the day after the study's last reading or survey. `out` gets risk.csv,
    left_out.csv and report.html.
    """
    model = model.model if isinstance(model, RiskTraining) else model
    model = model if isinstance(model, RiskModel) else RiskModel.load(model)
    cut = None if as_of is None else pd.Timestamp(option_date(as_of, "as_of"))
    opened = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    how = Extraction("first", resting, Workers(jobs, scheduler), progress)
    dataset = load_dataset(opened, how, labelled=False, wanted=model.features, known=model.known_symptoms)
    cut = cut or dataset.last_day + pd.Timedelta(days=1)
    dataset = dataset.only(dataset.window_known <= cut, f"four weeks that are not over by {day_label(cut)}")
    if dataset.people.empty:
        raise InputError(f"Nobody can be scored yet: {tally(dataset.left_out)}. Try again with later data.")
    scores = scoring.score(dataset, model, cut)
    notes = [
        *_input_notes(opened, dataset, model.features, model.known_symptoms),
        *_scoring_notes(scores, dataset, model, cut),
    ]
    result = RiskPrediction(
        scores.rows, _left_out(dataset), notes, prediction_report(dataset, model, scores.rows, notes)
    )
    if out is not None:
        write_result(out, result, opened)
    return result


def _labelled(study: Study, how: Extraction, features: FeatureChoice) -> Dataset:
    for flag, value, kind in (
        ("--features", features, FeatureChoice),
        ("--window", how.window, WindowRule),
    ):
        if value not in get_args(kind):
            raise InputError(f"{flag} must be {' or '.join(get_args(kind))}, not '{value}'.")
    return load_dataset(
        study, how, labelled=True, wanted=PUBLISHED.symptoms if features == "published" else ()
    )


def _left_out(dataset: Dataset) -> pd.DataFrame:
    return dataset.left_out.rename_axis("person_id").reset_index(name="reason")


def _input_notes(
    study: Study, dataset: Dataset, used: Collection[str], known: Collection[str] = ()
) -> list[str]:
    notes = [*study.notes, *symptoms.unknown_names_note(dataset.answers, known)]
    if len(dataset.left_out):
        notes.append(f"Left out: {tally(dataset.left_out)}.")
    asked = dataset.features[[name for name in used if symptoms.phase_of(name)]]
    if len(never := asked.columns[(asked.count() >= 100) & (asked.sum() == 0)]):
        words = listing(map(scoring.feature_words, never))
        notes.append(f"Nobody reports {words}. Check that the survey asks, and under which name.")
    return notes


def _training_notes(
    study: Study, dataset: Dataset, plan: Plan, grown: Collection[str], wanted: Collection[str]
) -> list[str]:
    notes = _input_notes(study, dataset, plan.symptoms)
    if len(dataset.answers) and (lacking := [f"'{FORESTS[name]}'" for name in wanted if name not in grown]):
        notes.append(f"Too few people answered the surveys for these forests: {listing(lacking)}.")
    if rarer_label(dataset.labels) < RELIABLE_PER_LABEL:
        notes.append(
            f"One label has only {rarer_label(dataset.labels)} people, so every figure is very uncertain."
        )
    return notes


def _scoring_notes(
    scores: scoring.Scores, dataset: Dataset, model: RiskModel, cut: pd.Timestamp
) -> list[str]:
    notes = []
    if model.simulated:
        notes.append("The model was trained on simulated people. Its risks say nothing about real patients.")
    if (best := max(one.calibration.roc_auc for one in model.classifiers.values())) < WEAK_ROC_AUC:
        notes.append(
            f"The model's best out-of-bag ROC-AUC was {fixed(best)}, where chance gives 0.50, so these risks "
            "barely tell people apart. Train on more people, or with symptom surveys."
        )
    if scores.in_training:
        notes.append(
            f"The model was trained on {scores.in_training:,} of these people. Each is scored only by the trees "
            "that never saw them."
        )
    if early := int((dataset.window_known < pd.Timestamp(model.data_through)).sum()):
        notes.append(
            f"The model's training data were complete on {day_label(model.data_through)}, which delays the "
            f"available_date of {counted(early, 'person', 'people')}. For a backtest, train on earlier people."
        )
    if scores.awaited:
        notes.append(
            f"For {counted(scores.awaited, 'person', 'people')}, weeks 5–12 are not over by {day_label(cut)}, so "
            f"their post-acute symptoms wait. Pass {option('as_of')} if the data are complete to a later day."
        )
    return notes
