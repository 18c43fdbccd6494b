"""Long COVID risk per person, from wearable heart rate and symptoms."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from longcast._core.calendar import day_label
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.tables.dates import option_date
from longcast._individual.risk import evaluation, scoring
from longcast._individual.risk.dataset import Dataset, Extraction, load_dataset, tally
from longcast._individual.risk.model import RiskModel, baseline_metrics, train
from longcast._individual.risk.selection import PUBLISHED, FeaturePlan, make_plan
from longcast._individual.saved import refuse_other_model
from longcast._individual.study import Study
from longcast.api.signature import takes
from longcast.api.study import StudyResult, TrainingResult, open_study, trained_model
from longcast.options.risk import RiskEvaluateOptions, RiskPredictOptions, RiskTrainOptions
from longcast.reports.page import Report, Section
from longcast.reports.risk import evaluation as evaluation_page
from longcast.reports.risk import notes, report


@dataclass(kw_only=True, eq=False, repr=False)
class RiskResult(StudyResult):
    dataset: Dataset

    @property
    def left_out(self) -> pd.DataFrame:
        """The `person_id` and `reason` of everyone who could not be used."""
        return self.dataset.left_out.rename_axis("person_id").reset_index(name="reason")


@dataclass(kw_only=True, eq=False, repr=False)
class RiskTraining(RiskResult, TrainingResult[RiskModel]):
    """A trained `model`, which `risk_predict` takes, and its `metrics`."""

    table_names = ("metrics", "left_out")

    plan: FeaturePlan
    metrics: pd.DataFrame  # a row for each forest, out of bag, and one for age and sex

    def make_report(self) -> Report:
        return report.training_report(self.dataset, self.plan, self.model, self.metrics, self.notices)

    def summary(self) -> Sequence[Section]:
        return [Section(self.headline, [self.report.standfirst, report.forest_table(self.metrics)])]


@dataclass(kw_only=True, eq=False, repr=False)
class RiskEvaluation(RiskResult):
    """How the forests did on many splits of the people."""

    table_names = (
        *("metrics", "differences", "trials", "importances"),
        *("symptoms_by_phase", "cohort", "features", "left_out"),
    )

    metrics: pd.DataFrame  # a row for each forest: means over the trials, and their spread
    differences: pd.DataFrame
    trials: pd.DataFrame
    importances: pd.DataFrame
    symptoms_by_phase: pd.DataFrame
    cohort: pd.DataFrame
    features: pd.DataFrame  # a row for each person
    comparison: evaluation.ForestComparison
    is_shuffled: bool

    def make_report(self) -> Report:
        return evaluation_page.evaluation_report(self.comparison, self.is_shuffled, self.notices)

    def summary(self) -> Sequence[Section]:
        return [Section(self.headline, [self.report.standfirst, evaluation_page.area_table(self.metrics)])]


@dataclass(kw_only=True, eq=False, repr=False)
class RiskPrediction(RiskResult):
    """Each person's `risk`. Give this result to `forecast(risk=...)`."""

    table_names = ("risk", "left_out")
    main_file = "risk.csv"

    risk: pd.DataFrame
    model: RiskModel

    def as_input(self, name: str) -> object:
        return self.risk if name == "risk" else super().as_input(name)

    def make_report(self) -> Report:
        return report.prediction_report(self.dataset, self.model, self.risk, self.notes)

    def summary(self) -> Sequence[Section]:
        return [Section(self.headline, [self.report.standfirst, report.stage_table(self.risk)])]


@takes(RiskTrainOptions)
def risk_train(options: RiskTrainOptions) -> RiskTraining:
    """Train and calibrate the heart-rate, symptom and combined forests.

    The study has participants, heart_rate, steps (unless the heart rates are all `resting`) and optionally
    symptoms. The `window` is by default the one that `risk_predict` uses, so that the calibration holds there.
    `out` gets the model, report.html, metrics.csv and left_out.csv.
    """
    refuse_other_model(options.out, RiskModel.kind)
    study = open_study(options)
    dataset = _labelled(study, options)
    plan = make_plan(dataset, options.features, options.seed, options.workers)
    model = train(dataset, plan, options.seed)
    study.notices.note(*notes.training_notes(dataset, plan, grown=model.classifiers, wanted=plan.forests))
    forests = (
        {"model": name, "people": len(one.fingerprints), **asdict(one.calibration)}
        for name, one in model.classifiers.items()
    )
    metrics = pd.DataFrame([*forests, *baseline_metrics(study, dataset, options.seed)]).drop(
        columns=["slope", "intercept"]
    )
    return RiskTraining(model=model, dataset=dataset, plan=plan, metrics=metrics).finished(study, options)


@takes(RiskEvaluateOptions)
def risk_evaluate(options: RiskEvaluateOptions) -> RiskEvaluation:
    """Test the three forests on random 70/30 splits of the people, as Uwakwe et al. (2025) did.

    The study is that of `risk_train`, but the `window` is by default the paper's.
    `out` gets report.html and a CSV file for each table of the result.
    """
    study = open_study(options)
    dataset = _labelled(study, options)
    if options.shuffle_labels:
        dataset = evaluation.shuffled(dataset, options.seed)
    plan = make_plan(dataset, options.features, options.seed, options.workers)
    found = evaluation.evaluate(
        study, dataset, plan, options.trials, options.seed, options.workers, options.progress
    )
    study.notices.note(
        *notes.training_notes(found.dataset, plan, grown=found.outcomes, wanted=("combined", "symptoms"))
    )
    windows = dataset.windows[["start", "coverage"]].add_prefix("window_")
    return RiskEvaluation(
        metrics=found.metrics,
        differences=found.differences,
        trials=found.trials,
        importances=found.importances,
        symptoms_by_phase=found.symptoms_by_phase,
        cohort=found.cohort,
        features=windows.join(dataset.features).reset_index(),
        dataset=found.dataset,
        comparison=found,
        is_shuffled=options.shuffle_labels,
    ).finished(study, options)


@takes(RiskPredictOptions)
def risk_predict(options: RiskPredictOptions) -> RiskPrediction:
    """Give each person's risk after four weeks, and again after twelve if they answered a post-acute survey.

    `model` is the folder or the result of `risk_train`. A risk is given once its weeks are over by `as_of`,
    which is by default the day after the study's last reading or survey. `out` gets risk.csv,
    left_out.csv and report.html.
    """
    model, study = trained_model(options.model, RiskModel), open_study(options)
    cut = None if options.as_of is None else pd.Timestamp(option_date(options.as_of, "as_of"))
    how = Extraction("first", options.resting, options.workers, options.progress)
    dataset = load_dataset(study, how, labelled=False, wanted=model.features, known=model.known_symptoms)
    cut = cut or dataset.last_day + pd.Timedelta(days=1)
    dataset = dataset.only(dataset.window_known <= cut, f"four weeks that are not over by {day_label(cut)}")
    if dataset.people.empty:
        raise InputError(f"Nobody can be scored yet: {tally(dataset.left_out)}. Try again with later data.")
    scores = scoring.score(dataset, model, cut)
    study.notices.note(*notes.prediction_notes(scores, dataset, model, cut))
    return RiskPrediction(risk=scores.rows, dataset=dataset, model=model).finished(study, options)


def _labelled(study: Study, options: RiskTrainOptions) -> Dataset:
    how = Extraction(options.window, options.resting, options.workers, options.progress)
    wanted = PUBLISHED.symptoms if options.features == "published" else ()
    dataset = load_dataset(study, how, labelled=True, wanted=wanted)
    if dataset.is_release and options.features == "published":
        study.notices.banner(
            "The published features were chosen on these same people, so every forest looks better here than it "
            f"will on others. For a fair test, use {option('features', 'select')}."
        )
    return dataset
