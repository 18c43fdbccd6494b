"""The three models, and age and sex alone, on people that they have not seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core.parallel import Progress
from longcast._core.seeds import generator
from longcast._individual.choices import Objective
from longcast._individual.learning.baseline import BASELINE, predict_from_traits
from longcast._individual.learning.metrics import confusion
from longcast._individual.learning.splits import folds
from longcast._individual.severity.boosting import fit_boosted
from longcast._individual.severity.calibration import ScoreCalibration, calibrate
from longcast._individual.severity.index import Index
from longcast._individual.severity.model import SeverityModel
from longcast._individual.severity.narrative import narratives
from longcast._individual.severity.saliency import highlighted, saliency_table, typical_narrative
from longcast._individual.severity.task import task_on, validation_splits

if TYPE_CHECKING:
    from longcast._individual.severity.language import LanguageModel, NetworkTrainer

MEASURES = ("mse", "rmse", "mae", "accuracy", "precision", "recall", "coverage_90")
BASELINE_FOLDS = 5


@dataclass(frozen=True)
class HeldOutScores:
    """`held_out` has a row for each model, seed and tested pair, with its interval and probability."""

    index: Index
    held_out: pd.DataFrame
    saliency: pd.DataFrame  # like the example, empty without a network
    example: list[tuple[str, float]]

    def by_seed(self) -> pd.DataFrame:
        groups = self.held_out.groupby(["model", "seed"], sort=False)
        return pd.DataFrame(
            {"model": model, "seed": seed, **measures(rows, self.index)} for (model, seed), rows in groups
        )

    def metrics(self) -> pd.DataFrame:
        """Return one row for each model: the means over the seeds, then their standard deviations."""
        seeds = self.by_seed().groupby("model", sort=False)[list(MEASURES)]
        return seeds.mean().join(seeds.std().add_suffix("_sd")).reset_index()

    @property
    def best(self) -> str:
        """The model with the least mean squared error. Repeating the last score wins a tie."""
        errors = self.metrics().set_index("model")["mse"].drop(BASELINE, errors="ignore")
        return "last-score" if errors["last-score"] == errors.min() else str(errors.idxmin())

    def calibrations(self) -> dict[str, ScoreCalibration]:
        """Return those of the models that can predict, which the baseline is not."""
        by_model = self.held_out.groupby("model", sort=False)
        return {name: calibrate(rows, self.index) for name, rows in by_model if name != BASELINE}


def measures(rows: pd.DataFrame, index: Index) -> dict[str, float]:
    errors = rows["predicted"] - rows["observed"]
    cells = confusion(rows["observed"] >= index.threshold, rows["predicted"] >= index.threshold)
    mse, covered = (errors**2).mean(), rows["observed"].between(rows["lower_90"], rows["upper_90"]).mean()
    values = [mse, mse**0.5, errors.abs().mean(), cells.accuracy, cells.precision, cells.sensitivity, covered]
    return dict(zip(MEASURES, values, strict=True))


def _rows(
    tested: pd.DataFrame, predictions: Mapping[str, np.ndarray], index: Index, seed: int
) -> pd.DataFrame:
    rows = pd.DataFrame({"seed": seed, "person_id": tested["person_id"], "observed": tested["next_score"]})
    return pd.concat(
        rows.assign(model=name, predicted=scores.clip(0, index.maximum))
        for name, scores in predictions.items()
    ).reset_index(drop=True)


def _words(model: LanguageModel, tested: pd.DataFrame, gates: list[np.ndarray]) -> pd.DataFrame:
    words = model.terms(narratives(tested), gates)
    return words.assign(person_id=tested["person_id"].to_numpy()[words["text"]])


def _example(model: LanguageModel, pairs: pd.DataFrame, index: Index) -> list[tuple[str, float]]:
    text = typical_narrative(pairs, index)
    return highlighted(text, model.terms([text], model.read([text])[1]))


def validate(
    pairs: pd.DataFrame,
    traits: np.ndarray | None,
    index: Index,
    trainer: NetworkTrainer | None,
    objective: Objective,
    seed: int,
    progress: Progress | None,
) -> HeldOutScores:
    """Train and test on five 80/20 splits by person. `traits` are each pair's age and sex, if known."""
    splits = validation_splits(pairs, index.threshold, seed)
    held_out, words = [], []
    example: list[tuple[str, float]] = []
    for done, (number, (train, test)) in enumerate(splits.items(), start=1):
        task, tested = task_on(pairs, train, index.threshold, objective, seed, number), pairs.iloc[test]
        predictions = {}
        if trainer:
            model = trainer.fit(task)
            predictions["network"], gates = trainer.read(model, test)
            words.append(_words(model, tested, gates))
            example = example or _example(model, pairs, index)
        predictions["xgboost"] = fit_boosted(pairs, task).predict(tested)
        predictions["last-score"] = tested["score"].to_numpy()
        if traits is not None:
            predictions[BASELINE] = predict_from_traits(traits, task.scores, train)[test]
        held_out.append(_rows(tested, predictions, index, number))
        if progress:
            progress(done, len(splits))
    saliency = saliency_table(words)
    return HeldOutScores(
        index, _with_others_intervals(pd.concat(held_out, ignore_index=True), index), saliency, example
    )


def _with_others_intervals(held_out: pd.DataFrame, index: Index) -> pd.DataFrame:
    """Add each seed's intervals from the errors on other people, so that their coverage is a real test."""
    intervals = []
    for _, rows in held_out.groupby("model"):
        for _, tested in rows.groupby("seed"):
            calibration = calibrate(rows[~rows["person_id"].isin(tested["person_id"])], index)
            intervals.append(calibration.apply(tested["predicted"].to_numpy()).set_axis(tested.index))
    return held_out.join(pd.concat(intervals))


def evaluate_saved(
    model: SeverityModel,
    language: LanguageModel | None,
    pairs: pd.DataFrame,
    traits: np.ndarray | None,
    progress: Progress | None,
) -> HeldOutScores:
    """Test the saved models and their saved intervals on new pairs. Age and sex are cross-validated on those."""
    predictions, saliency, example = {}, saliency_table([]), []
    if language:
        predictions["network"], gates = language.read(narratives(pairs), progress)
        saliency, example = (
            saliency_table([_words(language, pairs, gates)]),
            _example(language, pairs, model.index),
        )
    predictions["xgboost"] = model.boosted.predict(pairs)
    predictions["last-score"] = pairs["score"].to_numpy()
    if traits is not None and pairs["person_id"].nunique() >= BASELINE_FOLDS:
        predictions[BASELINE] = np.empty(len(pairs))
        for train, test in folds(pairs["person_id"], None, BASELINE_FOLDS, generator(0, BASELINE)):
            predictions[BASELINE][test] = predict_from_traits(traits, pairs["next_score"].to_numpy(), train)[
                test
            ]
    rows = _rows(pairs, predictions, model.index, seed=0)
    intervals = [
        (model.calibrations.get(name) or calibrate(tested, model.index))
        .apply(tested["predicted"].to_numpy())
        .set_axis(tested.index)
        for name, tested in rows.groupby("model")
    ]
    return HeldOutScores(model.index, rows.join(pd.concat(intervals)), saliency, example)
