"""Each person's risk from what is known so far, with the day it became known and the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core.delay import published_delay
from longcast._individual.risk import heart, symptoms
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.model import Classifier, RiskModel

# In each round, a person gets the first stage whose forest has all that it needs.
EARLY = {"acute": "acute", "heart_rate": "heart_rate"}
LATE = {"post_acute": "combined", "post_acute_only": "post_acute_only"}
MAX_REASONS = 3
MIN_REASON = 0.005  # of the vote


@dataclass(frozen=True)
class Scores:
    rows: pd.DataFrame  # the risk table
    in_training: int  # people whom the model was trained on
    awaited: int  # people with a post-acute survey whose twelve weeks are not over


def feature_words(name: str) -> str:
    if (phase := symptoms.phase_of(name)) is None:
        return heart.FEATURES[name]
    return f"{name.partition('.')[2].replace('_', ' ')} in {symptoms.FEATURE_PHASES[phase]}"


def score(dataset: Dataset, model: RiskModel, as_of: pd.Timestamp) -> Scores:
    early = _round(dataset, model, EARLY, dataset.window_known)
    late = _round(dataset, model, LATE, dataset.all_known)
    due = late[late["available_date"] <= as_of]
    # A late window brings both at once, and then only the fuller one is of use.
    early = early[~(due["available_date"].reindex(early.index) <= early["available_date"])]
    rows = _stacked([early, due]).sort_index(kind="stable")
    rows["available_date"] = rows["available_date"].clip(lower=pd.Timestamp(model.data_through))
    carried = [name for name in ("location", *published_delay().strata) if name in dataset.people]
    rows.insert(0, "infection_date", dataset.people["infection_date"])
    rows = rows.join(dataset.people[carried])
    if dataset.simulated or model.simulated:
        rows["simulated"] = True
    seen = dataset.windows["fingerprint"].isin(model.classifiers["heart_rate"].fingerprints)
    return Scores(rows.rename_axis("person_id").reset_index(), int(seen.sum()), len(late) - len(due))


def _round(dataset: Dataset, model: RiskModel, stages: dict[str, str], known: pd.Series) -> pd.DataFrame:
    waiting, scored = dataset.features, [known[:0].to_frame("available_date")]
    for stage, name in stages.items():
        if classifier := model.classifiers.get(name):
            features = waiting[list(classifier.features)].dropna()
            rows = _apply(classifier, features, dataset.windows["fingerprint"][features.index])
            rows.insert(1, "available_date", known[rows.index])
            rows.insert(2, "stage", stage)
            scored.append(rows)
            waiting = waiting.drop(features.index)
    return _stacked(scored)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables, giving an empty one no say in the columns' order and types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1])


def _apply(classifier: Classifier, features: pd.DataFrame, fingerprints: pd.Series) -> pd.DataFrame:
    # A tree that was grown on someone remembers their label, so it gets no vote on them.
    row_of = {fingerprint: row for row, fingerprint in enumerate(classifier.fingerprints.tolist())}
    rows = np.array([row_of.get(fingerprint, -1) for fingerprint in fingerprints], int)
    values, calibration = features.to_numpy(), classifier.calibration
    votes, moves = classifier.forest.votes(values, classifier.forest.drawn[rows] & (rows >= 0)[:, None])
    risks = calibration.risks(votes)
    columns = {
        "risk": risks.round(5),
        "mean_if_case": round(calibration.mean_if_case, 5),
        "mean_if_not": round(calibration.mean_if_not, 5),
        "above_threshold": risks >= calibration.threshold,
        "reasons": [_reasons(classifier.features, *person) for person in zip(values, moves, strict=True)],
    }
    return pd.DataFrame(columns, features.index)


def _reasons(names: Sequence[str], values: np.ndarray, moves: np.ndarray) -> str:
    main = [i for i in np.argsort(-np.abs(moves), kind="stable")[:MAX_REASONS] if abs(moves[i]) >= MIN_REASON]
    return "; ".join(
        f"{'no ' if symptoms.phase_of(names[i]) and not values[i] else ''}{feature_words(names[i])} "
        f"({'raises' if moves[i] > 0 else 'lowers'})"
        for i in main
    )
