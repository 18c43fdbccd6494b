"""A fitted triage model, and its saved form."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any, ClassVar

import numpy as np

from longcast._individual.saved import SavedModel, load_model, opening
from longcast._individual.triage.features import NAMES
from longcast._individual.triage.learners import LEARNERS, Arrays
from longcast._individual.triage.settings import FeatureWindow, TriageSettings

KIND = "triage"


@dataclass(frozen=True)
class Scaling:
    """Picks the selected features and standardises them."""

    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, columns: np.ndarray) -> "Scaling":
        values = np.ma.masked_invalid(features[:, columns])
        spread = values.std(axis=0).filled(0)
        # What is constant in training teaches nothing, and must move no later score.
        return cls(columns, values.mean(axis=0).filled(0), np.where(spread > 1e-9, spread, np.inf))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Standardise the selected features.

        A searched window can be empty for a few people, who then count as average.
        """
        return np.nan_to_num((features[:, self.columns] - self.centres) / self.scales)


@dataclass(frozen=True)
class TriageModel:
    kind: ClassVar[str] = KIND

    settings: TriageSettings
    window: FeatureWindow  # the one in `settings`, unless it was searched for
    scaling: Scaling
    tuned: Mapping[str, Any]
    fitted: Arrays
    trained_on: str = ""
    data_through: date | None = None
    simulated: bool = False
    roc_auc: float | None = None  # under cross-validation

    @property
    def features(self) -> list[str]:
        return [NAMES[column] for column in self.scaling.columns]

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        return LEARNERS[self.settings.model].score(self.fitted, self.scaling(features))

    def saved(self) -> SavedModel:
        details = {
            "settings": asdict(self.settings),
            "window": asdict(self.window),
            "features": self.features,
            "tuned": dict(self.tuned),
            "roc_auc": self.roc_auc,
        }
        arrays = {"centres": self.scaling.centres, "scales": self.scaling.scales, **self.fitted}
        return SavedModel(KIND, self.trained_on, self.data_through, self.simulated, details, arrays)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "TriageModel":
        saved = load_model(folder, KIND)
        with opening(folder, KIND):
            details, arrays = saved.details, dict(saved.arrays)
            settings = TriageSettings(**details["settings"])
            columns = np.array([NAMES.index(name) for name in details["features"]])
            model = cls(
                settings=replace(settings, window=FeatureWindow(**details["settings"]["window"])),
                window=FeatureWindow(**details["window"]),
                scaling=Scaling(columns, arrays.pop("centres"), arrays.pop("scales")),
                tuned=details["tuned"],
                fitted=arrays,
                trained_on=saved.trained_on,
                data_through=saved.data_through,
                simulated=saved.simulated,
                roc_auc=details["roc_auc"],
            )
            model.log_odds(np.zeros((1, len(NAMES))))  # a manifest that doesn't match its arrays shows here
            return model
