"""The trained models with their intervals, and their form on disk. None of this needs torch."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import ClassVar

import numpy as np

from longcast._core.tables.schema import Kind
from longcast._individual.saved import SavedModel, load_model, opening
from longcast._individual.severity.boosting import Boosted
from longcast._individual.severity.calibration import ScoreCalibration
from longcast._individual.severity.index import Index, index_of

KIND = "severity"
TREES, TUNED_BACKBONE = "xgboost.json", "backbone.safetensors"


@dataclass(frozen=True)
class StoredNetwork:
    backbone: str
    probe: np.ndarray
    weights: Mapping[str, np.ndarray]
    tuned_backbone: bytes | None


@dataclass(frozen=True)
class SeverityModel:
    kind: ClassVar[str] = KIND

    index: Index
    history: Mapping[str, Kind]
    best: str  # the model with the least squared error in validation
    boosted: Boosted
    network: StoredNetwork | None
    calibrations: Mapping[str, ScoreCalibration]  # by model
    validation_people: int
    usual_inputs: list[str]  # the columns that nearly all training visits had filled
    fingerprints: np.ndarray  # of the training pairs, to keep them out of later evaluations
    trained_on: str
    data_through: date | None
    simulated: bool

    def saved(self) -> SavedModel:
        arrays = {"fingerprints": self.fingerprints}
        for name, calibration in self.calibrations.items():
            arrays |= {f"{name}.{part}": values for part, values in vars(calibration).items()}
        files = {TREES: self.boosted.trees}
        if self.network:
            arrays |= {f"weights.{name}": values for name, values in self.network.weights.items()}
            arrays["probe"] = self.network.probe
            files |= {TUNED_BACKBONE: self.network.tuned_backbone} if self.network.tuned_backbone else {}
        details = {
            "index": self.index.year,
            "history": list(self.history.items()),
            "best": self.best,
            "models": list(self.calibrations),
            "backbone": self.network and self.network.backbone,
            "validation_people": self.validation_people,
            "usual_inputs": self.usual_inputs,
            "levels": self.boosted.levels,
        }
        return SavedModel(KIND, self.trained_on, self.data_through, self.simulated, details, arrays, files)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "SeverityModel":
        saved = load_model(folder, KIND)
        details, arrays = saved.details, saved.arrays
        with opening(folder, KIND):
            calibrations = {
                name: ScoreCalibration(*(arrays[f"{name}.{part.name}"] for part in fields(ScoreCalibration)))
                for name in details["models"]
            }
            weights = {
                name.removeprefix("weights."): values
                for name, values in arrays.items()
                if name.startswith("weights.")
            }
            tuned = saved.files.get(TUNED_BACKBONE)
            return cls(
                index=index_of(details["index"]),
                history=dict(details["history"]),
                best=details["best"],
                boosted=Boosted(saved.files[TREES], details["levels"]),
                network=StoredNetwork(details["backbone"], arrays["probe"], weights, tuned)
                if weights
                else None,
                calibrations=calibrations,
                validation_people=details["validation_people"],
                usual_inputs=details["usual_inputs"],
                fingerprints=arrays["fingerprints"],
                trained_on=saved.trained_on,
                data_through=saved.data_through,
                simulated=saved.simulated,
            )
