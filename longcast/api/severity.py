"""The PASC score three months ahead: train, evaluate and predict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, MissingExtraError, listing, require
from longcast._core.options import DEFAULT_SEED, DateOrder, DecimalMark, ParseOptions
from longcast._core.severity import SeverityShare, read_severity_share
from longcast._core.tables.dates import option_date
from longcast._individual.saved import refuse_other_model
from longcast._individual.severity.evaluation import Evaluation, evaluate_saved, validate
from longcast._individual.severity.fitting import Pairs, fit_final, read_pairs, unseen_pairs
from longcast._individual.severity.history import choose_history
from longcast._individual.severity.index import index_of
from longcast._individual.severity.model import SeverityModel, load_severity_model
from longcast._individual.severity.narrative import narratives
from longcast._individual.severity.prediction import predict_scores, unfamiliar_words
from longcast._individual.severity.settings import (
    DEFAULT_INDEX,
    DEFAULT_OBJECTIVE,
    MOST_PAIRS,
    NO_BACKBONE,
    ModelName,
    Objective,
)
from longcast._individual.severity.tables import read_visits
from longcast._individual.study import Study, StudySource
from longcast.output.folder import PathLike, output_folder, write_csv
from longcast.reports.page import Report
from longcast.reports.severity import severity_report

if TYPE_CHECKING:
    from longcast._individual.severity.language import LanguageModel, Learner

# Told the stage's name, how many of its items are done, and of how many.
StageProgress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class SeverityEvaluation:
    metrics: pd.DataFrame  # one row for each model
    metrics_by_seed: pd.DataFrame
    saliency: pd.DataFrame  # empty without a backbone
    best: str  # the model with the least squared error
    report: Report
    notes: list[str]
    model: SeverityModel | None = None  # from `severity_train`


@dataclass(frozen=True)
class SeverityPrediction:
    severity: pd.DataFrame  # one row for each person with a scored visit
    unscored: pd.DataFrame  # the others, with the reason
    model: str  # which one made the predictions
    share: SeverityShare
    notes: list[str]


def _silent(stage: str, done: int, total: int) -> None:
    pass


def severity_train(
    study: StudySource,
    *,
    out: PathLike | None = None,
    backbone: PathLike | None = None,
    index: int = DEFAULT_INDEX,
    history: Sequence[str] | None = None,
    objective: Objective = DEFAULT_OBJECTIVE,
    fine_tune: bool = False,
    seed: int = DEFAULT_SEED,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: StageProgress = _silent,
) -> SeverityEvaluation:
    """Validate the network, XGBoost and "same score as last time" on five splits, then fit them to everyone.

    `study` is a folder, or a mapping from `visits`, `participants`, `symptoms` and `daily` to tables.
    `backbone` is a Hugging Face name or folder; "none" leaves the network out. `index` is the year of the
    RECOVER index, and `history` names further columns of the participants table to use.
    `out` receives the model, report.html, metrics.csv, metrics_by_seed.csv and saliency.csv.
    """
    refuse_other_model(out, "severity")
    tables = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    with _staging(out) as folder:
        pairs = _training_pairs(tables, index, history)
        learner = _learner(pairs, backbone, objective, fine_tune, tables.notes, progress)
        evaluation = validate(
            pairs.rows, pairs.index, learner, objective, seed, partial(progress, "Validating")
        )
        model = fit_final(pairs, evaluation, learner, objective, seed)
        if folder:
            model.saved().write(folder)
        result = _result(evaluation, pairs, _described(learner, objective), tables.notes, folder)
    return replace(result, model=model)


def severity_evaluate(
    study: StudySource,
    *,
    model: PathLike | SeverityModel | None = None,
    out: PathLike | None = None,
    backbone: PathLike | None = None,
    index: int = DEFAULT_INDEX,
    history: Sequence[str] | None = None,
    objective: Objective = DEFAULT_OBJECTIVE,
    fine_tune: bool = False,
    seed: int = DEFAULT_SEED,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: StageProgress = _silent,
) -> SeverityEvaluation:
    """The validation of `severity_train` without a final model, or the test of a trained `model`.

    A trained model is tested on the people whom it did not learn from. It keeps its own index and
    history, and `backbone` then says where its backbone has moved, or "none" to leave the network out.
    """
    tables = Study(study, ParseOptions(date_order=date_order, decimal=decimal))
    with _staging(out) as folder:
        if model is None:
            pairs = _training_pairs(tables, index, history)
            learner = _learner(pairs, backbone, objective, fine_tune, tables.notes, progress)
            evaluation = validate(
                pairs.rows, pairs.index, learner, objective, seed, partial(progress, "Validating")
            )
            return _result(evaluation, pairs, _described(learner, objective), tables.notes, folder)
        trained = _trained(model)
        if (
            history
            or fine_tune
            or objective != DEFAULT_OBJECTIVE
            or index not in (DEFAULT_INDEX, trained.index.year)
        ):
            raise InputError(
                f"A trained model keeps its own {option('index')}, {option('history')}, {option('objective')} "
                f"and {option('fine_tune')}. Leave out those options, or {option('model')}."
            )
        pairs = unseen_pairs(tables, trained)
        language = _restored(trained, backbone) if trained.network and backbone != NO_BACKBONE else None
        evaluation = evaluate_saved(trained, language, pairs.rows, partial(progress, "Reading narratives"))
        network = (
            f"The network reads the narratives with {Path(language.backbone.name).name}." if language else ""
        )
        return _result(evaluation, pairs, network, tables.notes, folder, trained)


def severity_predict(
    study: StudySource,
    *,
    model: PathLike | SeverityModel,
    out: PathLike | None = None,
    use: ModelName | None = None,
    as_of: date | str | None = None,
    backbone: PathLike | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    progress: StageProgress = _silent,
) -> SeverityPrediction:
    """Each person's score three months after their latest visit, with a 90% interval.

    The model that did best in validation predicts, unless `use` names another. Visits after `as_of` are
    ignored. `backbone` says where the network's backbone has moved.
    `out` receives severity.csv and unscored.csv, which only their owner can read.
    """
    tables, trained = Study(study, ParseOptions(date_order=date_order, decimal=decimal)), _trained(model)
    if (name := use or trained.best) not in trained.calibrations:
        raise InputError(
            f"{option('use', name)}: this model holds {listing(trained.calibrations)}. Name one of those."
        )
    with _staging(out) as folder:
        visits, everyone = read_visits(tables, trained.index, trained.history)
        latest = _up_to(visits, as_of).drop_duplicates("person_id", keep="last")
        language = _restored(trained, backbone) if name == "network" else None
        severity = predict_scores(trained, name, language, latest, partial(progress, "Reading narratives"))
        severity["simulated"] = trained.simulated or tables.simulated
        left_out = sorted(set(everyone) - set(latest["person_id"]))
        unscored = pd.DataFrame({"person_id": pd.Series(left_out, dtype=object), "reason": "no scored visit"})
        if folder:
            write_csv(severity, folder / "severity.csv")
            write_csv(unscored, folder / "unscored.csv")
    notes = [*tables.notes, *unfamiliar_words(trained, latest)]
    if incomplete := int((severity["missing"] != "").sum()):
        instead = ", so XGBoost scored them" if name == "network" else ""
        notes.append(f"{incomplete:,} of the people lack a usual input (see the column `missing`){instead}.")
    if trained.simulated:
        notes.append("The model was trained on simulated people, and says nothing about real ones.")
    return SeverityPrediction(severity, unscored, name, read_severity_share(severity), notes)


def _staging(out: PathLike | None) -> AbstractContextManager[Path | None]:
    """Entered before the work, so that a folder that can't be written costs no minutes."""
    return nullcontext() if out is None else output_folder(out, private=True)


def _trained(model: PathLike | SeverityModel) -> SeverityModel:
    return model if isinstance(model, SeverityModel) else load_severity_model(model)


def _training_pairs(study: Study, year: int, history: Sequence[str] | None) -> Pairs:
    named = [history] if isinstance(history, str) else history or ()
    pairs = read_pairs(study, index_of(year), choose_history(study, named))
    if (later := pairs.rows["next_score"]).nunique() == 1:
        raise InputError(
            f"In {study.name}, every later visit scores {later.iloc[0]:g}, so there is nothing to learn. "
            "Check pasc_score, or the names of the symptoms."
        )
    return pairs


def _up_to(visits: pd.DataFrame, day: date | str | None) -> pd.DataFrame:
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


def _learner(
    pairs: Pairs,
    backbone: PathLike | None,
    objective: Objective,
    fine_tune: bool,
    notes: list[str],
    progress: StageProgress,
) -> Learner | None:
    if objective not in get_args(Objective):
        raise InputError(f"There is no objective '{objective}'. Choose from {listing(get_args(Objective))}.")
    if backbone == NO_BACKBONE:
        if fine_tune:
            raise InputError(
                f"{option('fine_tune')} needs a backbone. Leave out one of it and {option('backbone', 'none')}."
            )
        return None
    if len(pairs.rows) > MOST_PAIRS:
        raise InputError(
            f"The network takes up to {MOST_PAIRS:,} pairs of visits, and there are {len(pairs.rows):,}. "
            f"Train on fewer people, or without the network: {option('backbone', 'none')}."
        )
    _require_language(without=f"{option('backbone', 'none')}")
    from longcast._individual.severity.language import Learner, choose_backbone

    loaded = choose_backbone(None if backbone is None else str(backbone), fine_tune, notes)
    return Learner(loaded, narratives(pairs.rows), fine_tune, partial(progress, "Reading narratives"))


def _restored(model: SeverityModel, backbone: PathLike | None) -> LanguageModel:
    _require_language(
        without=f"predict with {option('use', 'xgboost')}, or evaluate with {option('backbone', 'none')}"
    )
    from longcast._individual.severity.language import restore

    assert model.network
    return restore(model.network, None if backbone is None else str(backbone))


def _described(learner: Learner | None, objective: Objective) -> str:
    if learner is None:
        return ""
    state = "fine-tuned" if learner.fine_tuning else "frozen"
    return (
        f"The network reads the narratives with {Path(learner.backbone.name).name} ({state}), "
        f"and is trained with the objective '{objective}'."
    )


def _result(
    evaluation: Evaluation,
    pairs: Pairs,
    network: str,
    notes: list[str],
    folder: Path | None,
    trained: SeverityModel | None = None,
) -> SeverityEvaluation:
    report = severity_report(evaluation, pairs, network, notes, trained)
    tables = {
        "metrics": evaluation.metrics(),
        "metrics_by_seed": evaluation.by_seed(),
        "saliency": evaluation.saliency,
    }
    if folder:
        report.write(folder / "report.html")
        for name, table in tables.items():
            write_csv(table.round(4), folder / f"{name}.csv")
    return SeverityEvaluation(**tables, best=evaluation.best, report=report, notes=notes)
