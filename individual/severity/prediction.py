"""Each person's score three months after their latest visit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longcast._core.errors import listing
from longcast._core.parallel import Progress
from longcast._individual.severity.boosting import word_sets
from longcast._individual.severity.model import SeverityModel
from longcast._individual.severity.narrative import HISTORY, narratives
from longcast._individual.severity.visits import HORIZON_DAYS

if TYPE_CHECKING:
    from longcast._individual.severity.language import LanguageModel

USUAL_SHARE = 0.9
_NOT_INPUTS = ["person_id", "date", "score", "next_date", "next_score"]


def usual_inputs(pairs: pd.DataFrame) -> list[str]:
    filled = pairs.drop(columns=_NOT_INPUTS).notna().mean()
    return list(filled.index[filled >= USUAL_SHARE])


def unfamiliar_words(model: SeverityModel, visits: pd.DataFrame) -> Iterator[str]:
    """Yield notes on answers such as 'F' where training had 'female'."""
    for name, known in model.boosted.levels.items():
        if name.startswith(HISTORY) and known:
            words = word_sets(visits[name]).explode().dropna()
            if len(new := sorted(set(words) - set(known))):
                yield (
                    f"For {name.removeprefix(HISTORY)}, the model learnt from {listing(known)}, "
                    f"and knows nothing of {listing(new)}."
                )


def predict_scores(
    model: SeverityModel,
    name: str,
    language: LanguageModel | None,
    visits: pd.DataFrame,
    progress: Progress | None,
) -> pd.DataFrame:
    """Return the severity table for `visits`, by the model of that name.

    The network has not learnt from narratives that lack a usual input, so those go to XGBoost, which has.
    """
    missing = _missing(visits[[] if name == "last-score" else model.usual_inputs])
    names = np.where(missing == "", name, "xgboost")
    predictions = []
    for used, rows in visits.groupby(names):
        if used == "network" and language:
            scores = language.read(narratives(rows), progress)[0]
        else:
            scores = model.boosted.predict(rows) if used == "xgboost" else rows["score"].to_numpy()
        scores = scores.clip(0, model.index.maximum).round(2)
        calibrated = model.calibrations[used].apply(scores).round(4)
        predictions.append(pd.DataFrame({"predicted_score": scores, **calibrated}).set_axis(rows.index))
    table = {
        "person_id": visits["person_id"],
        "visit_date": visits["date"],
        "target_date": visits["date"] + pd.Timedelta(days=HORIZON_DAYS),
        "last_score": visits["score"],
        **pd.concat(predictions).reindex(visits.index),
        "threshold": model.index.threshold,
        "model": names,
        "missing": missing,
        "available_date": visits["date"].clip(lower=pd.Timestamp(model.data_through)),
        "validation_people": model.validation_people,
    }
    return pd.DataFrame(table).reset_index(drop=True)


def _missing(inputs: pd.DataFrame) -> np.ndarray:
    names = np.array([name.removeprefix(HISTORY) for name in inputs], str)
    return np.array([" ".join(names[blank]) for blank in inputs.isna().to_numpy(bool)], object)
