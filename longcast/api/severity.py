"""The PASC score three months ahead: train, evaluate and predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, MissingExtraError, listing, require
from longcast._core.severity import SeverityShare, read_severity_share
from longcast._core.tables.dates import option_date
from longcast._individual.choices import NO_BACKBONE, Objective
from longcast._individual.learning.baseline import baseline_traits
from longcast._individual.saved import refuse_other_model
from longcast._individual.severity.evaluation import HeldOutScores, evaluate_saved, validate
from longcast._individual.severity.fitting import Pairs, fit_final, read_pairs, unseen_pairs
from longcast._individual.severity.history import choose_history
from longcast._individual.severity.index import index_of
from longcast._individual.severity.model import SeverityModel
from longcast._individual.severity.narrative import narratives
from longcast._individual.severity.prediction import predict_scores, unfamiliar_words
from longcast._individual.severity.tables import read_visits
from longcast._individual.study import Study
from longcast.api.signature import takes
from longcast.api.study import StudyResult, TrainingResult, open_study, trained_model
from longcast.options.common import DateInput, PathLike
from longcast.options.severity import SeverityEvaluateOptions, SeverityPredictOptions, SeverityTrainOptions
from longcast.reports.page import Report, Section
from longcast.reports.severity import metrics_table, prediction_report, severity_report

if TYPE_CHECKING:
    from longcast._individual.severity.language import LanguageModel, NetworkTrainer

MAX_PAIRS = 50_000  # whose token states take 8 GB with the default backbone


@dataclass(kw_only=True, eq=False, repr=False)
class SeverityEvaluation(StudyResult):
    """How each model did on people that it had not seen."""

    table_names = ("metrics", "metrics_by_seed", "saliency")

    scores: HeldOutScores
    pairs: Pairs
    network: str  # in a sentence; empty if it was left out
    tested: SeverityModel | None = None  # the saved model under test

    @property
    def metrics(self) -> pd.DataFrame:
        """One row for each model."""
        return self.scores.metrics()

    @property
    def metrics_by_seed(self) -> pd.DataFrame:
        return self.scores.by_seed()

    @property
    def saliency(self) -> pd.DataFrame:
        """Each word's gates. Empty without a backbone."""
        return self.scores.saliency

    @property
    def best(self) -> str:
        """The model with the least squared error."""
        return self.scores.best

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table.round(4) for name, table in super().tables.items()}

    def make_report(self) -> Report:
        return severity_report(self.scores, self.pairs, self.network, self.notes, self.tested)

    def summary(self) -> Sequence[Section]:
        return [Section(self.headline, [metrics_table(self.metrics)])]


@dataclass(kw_only=True, eq=False, repr=False)
class SeverityTraining(SeverityEvaluation, TrainingResult[SeverityModel]):
    """A trained `model`, which `severity_predict` and `severity_evaluate` take, and its validation."""


@dataclass(kw_only=True, eq=False, repr=False)
class SeverityPrediction(StudyResult):
    """Each person's predicted score. Give this result to `forecast(severity=...)`."""

    table_names = ("severity", "unscored")
    main_file = "severity.csv"

    severity: pd.DataFrame  # one row for each person with a scored visit
    unscored: pd.DataFrame  # the others, with the reason
    model: str  # which one made the predictions
    was_named: bool  # by the caller, and not by its error in validation

    @cached_property
    def share(self) -> SeverityShare:
        """The share of these people who are expected at or above the threshold."""
        return read_severity_share(self.severity)

    def as_input(self, name: str) -> object:
        return self.severity if name == "severity" else super().as_input(name)

    def make_report(self) -> Report:
        why = "as asked" if self.was_named else "which did best in validation"
        return prediction_report(self.severity, len(self.unscored), self.model, why, self.share, self.notes)

    def summary(self) -> Sequence[Section]:
        return [Section(self.headline, self.report.sections[0].blocks)]


@takes(SeverityTrainOptions)
def severity_train(options: SeverityTrainOptions) -> SeverityTraining:
    """Validate the network, XGBoost and "same score as last time" on five splits, then fit them to everyone.

    The study has visits or symptoms, and optionally participants and daily.
    `out` gets the model, report.html, metrics.csv, metrics_by_seed.csv and saliency.csv.
    """
    refuse_other_model(options.out, SeverityModel.kind)
    study = open_study(options)
    pairs, trainer, scores = _validated(study, options)
    return SeverityTraining(
        model=fit_final(pairs, scores, trainer, options.objective, options.seed),
        scores=scores,
        pairs=pairs,
        network=_described(trainer, options.objective),
    ).finished(study, options)


@takes(SeverityEvaluateOptions)
def severity_evaluate(options: SeverityEvaluateOptions) -> SeverityEvaluation:
    """Validate as `severity_train` does without fitting a final model, or test a trained `model`.

    A trained model is tested on the people whom it did not learn from. It keeps its own index and
    history, and `backbone` then says where its backbone has moved, or "none" to leave the network out.
    """
    study = open_study(options)
    if options.model is None:
        pairs, trainer, scores = _validated(study, options)
        network = _described(trainer, options.objective)
        return SeverityEvaluation(scores=scores, pairs=pairs, network=network).finished(study, options)
    model = trained_model(options.model, SeverityModel)
    if (
        options.history
        or options.fine_tune
        or options.objective != SeverityTrainOptions.objective
        or options.index not in (SeverityTrainOptions.index, model.index.year)
    ):
        raise InputError(
            f"A trained model keeps its own {option('index')}, {option('history')}, {option('objective')} "
            f"and {option('fine_tune')}. Leave out those options, or {option('model')}."
        )
    pairs = unseen_pairs(study, model)
    language = (
        _restored(model, options.backbone) if model.network and options.backbone != NO_BACKBONE else None
    )
    return SeverityEvaluation(
        scores=evaluate_saved(
            model, language, pairs.rows, baseline_traits(study, pairs.people_by_row), options.progress
        ),
        pairs=pairs,
        network=f"The network reads the narratives with {Path(language.backbone.name).name}."
        if language
        else "",
        tested=model,
    ).finished(study, options)


@takes(SeverityPredictOptions)
def severity_predict(options: SeverityPredictOptions) -> SeverityPrediction:
    """Predict each person's score three months after their latest visit, with a 90% interval.

    `model` is the folder or the result of `severity_train`. `out` gets severity.csv, unscored.csv and report.html.
    """
    model, study = trained_model(options.model, SeverityModel), open_study(options)
    if (name := options.use or model.best) not in model.calibrations:
        raise InputError(
            f"{option('use', name)}: this model holds {listing(model.calibrations)}. Name one of those."
        )
    visits, everyone = read_visits(study, model.index, model.history)
    latest = _up_to(visits, options.as_of).drop_duplicates("person_id", keep="last")
    language = _restored(model, options.backbone) if name == "network" else None
    severity = predict_scores(model, name, language, latest, options.progress)
    severity["simulated"] = model.simulated or study.simulated
    left_out = pd.Series(sorted(set(everyone) - set(latest["person_id"])), dtype=object)

    study.notices.note(*unfamiliar_words(model, latest))
    if incomplete := int((severity["missing"] != "").sum()):
        instead = ", so XGBoost scored them" if name == "network" else ""
        study.notices.note(
            f"{incomplete:,} of the people lack a usual input (see the column `missing`){instead}."
        )
    if model.simulated:
        study.notices.note("The model was trained on simulated people, and says nothing about real ones.")
    return SeverityPrediction(
        severity=severity,
        unscored=pd.DataFrame({"person_id": left_out, "reason": "no scored visit"}),
        model=name,
        was_named=options.use is not None,
    ).finished(study, options)


def _validated(
    study: Study, options: SeverityTrainOptions
) -> tuple[Pairs, "NetworkTrainer | None", HeldOutScores]:
    pairs = read_pairs(study, index_of(options.index), choose_history(study, options.history))
    if (later := pairs.rows["next_score"]).nunique() == 1:
        raise InputError(
            f"In {study.name}, every later visit scores {later.iloc[0]:g}, so there is nothing to learn. "
            "Check pasc_score, or the names of the symptoms."
        )
    trainer = _trainer(study, pairs, options)
    traits = baseline_traits(study, pairs.people_by_row)
    scores = validate(
        pairs.rows, traits, pairs.index, trainer, options.objective, options.seed, options.progress
    )
    return pairs, trainer, scores


def _up_to(visits: pd.DataFrame, day: DateInput | None) -> pd.DataFrame:
    if day is None:
        return visits
    last = pd.Timestamp(option_date(day, "as_of"))
    if last < (first := visits["date"].min()):
        raise InputError(
            f"The first scored visit is on {first:%F}, after {option('as_of')} {last:%F}. Name a later day."
        )
    return visits[visits["date"] <= last]


def _require_language(without: str) -> None:
    try:
        for module in ("torch", "transformers", "safetensors", "xgboost"):
            require(module, extra="language")
    except MissingExtraError as error:
        raise MissingExtraError(f"{error} Or do without the network: {without}.") from error


def _trainer(study: Study, pairs: Pairs, options: SeverityTrainOptions) -> "NetworkTrainer | None":
    without = option("backbone", NO_BACKBONE)
    if options.backbone == NO_BACKBONE:
        if options.fine_tune:
            raise InputError(f"{option('fine_tune')} needs a backbone. Leave out one of it and {without}.")
        return None
    if len(pairs.rows) > MAX_PAIRS:
        raise InputError(
            f"The network takes up to {MAX_PAIRS:,} pairs of visits, and there are {len(pairs.rows):,}. "
            f"Train on fewer people, or without the network: {without}."
        )
    _require_language(without)
    from longcast._individual.severity.language import NetworkTrainer, choose_backbone

    name = None if options.backbone is None else str(options.backbone)
    backbone = choose_backbone(name, options.fine_tune, study.notices)
    return NetworkTrainer(backbone, narratives(pairs.rows), options.fine_tune, options.progress)


def _restored(model: SeverityModel, backbone: PathLike | None) -> "LanguageModel":
    _require_language(
        f"predict with {option('use', 'xgboost')}, or evaluate with {option('backbone', NO_BACKBONE)}"
    )
    from longcast._individual.severity.language import restore

    assert model.network
    return restore(model.network, None if backbone is None else str(backbone))


def _described(trainer: "NetworkTrainer | None", objective: Objective) -> str:
    if trainer is None:
        return ""
    state = "fine-tuned" if trainer.fine_tuning else "frozen"
    return (
        f"The network reads the narratives with {Path(trainer.backbone.name).name} ({state}), "
        f"and is trained with the objective '{objective}'."
    )
