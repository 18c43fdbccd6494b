"""The trained forests, and their form on disk."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import ClassVar

import numpy as np

from longcast._core.seeds import generator
from longcast._individual.learning.baseline import BASELINE, baseline_traits, predict_from_traits
from longcast._individual.learning.forest import NODE, BinnedFeatures, Forest, ForestSettings
from longcast._individual.learning.metrics import Ranking
from longcast._individual.learning.splits import folds
from longcast._individual.risk.classifier import PlattScaling, fit
from longcast._individual.risk.dataset import Dataset
from longcast._individual.risk.heart import FEATURES
from longcast._individual.risk.selection import MIN_PER_LABEL, FeaturePlan, rarer_label
from longcast._individual.risk.symptoms import FEATURE_PHASES, phase_of
from longcast._individual.saved import SavedModel, load_model, opening
from longcast._individual.study import Study

KIND = "risk"


@dataclass(frozen=True)
class Classifier:
    features: tuple[str, ...]
    calibration: PlattScaling
    forest: Forest = field(repr=False)
    fingerprints: np.ndarray = field(repr=False)  # of the windows in training, in the forest's row order


@dataclass(frozen=True)
class RiskModel:
    kind: ClassVar[str] = KIND

    classifiers: Mapping[str, Classifier] = field(repr=False)
    settings: ForestSettings
    trained_on: str
    data_through: date
    simulated: bool
    known_symptoms: tuple[str, ...] = field(repr=False)

    @property
    def features(self) -> list[str]:
        return sorted({name for classifier in self.classifiers.values() for name in classifier.features})

    def saved(self) -> SavedModel:
        forests = {}
        arrays: dict[str, np.ndarray] = {}
        for name, one in self.classifiers.items():
            forests[name] = {"features": one.features, "calibration": asdict(one.calibration)}
            parts = {**vars(one.forest), "fingerprints": one.fingerprints}
            arrays |= {f"{name}.{part}": array for part, array in parts.items()}
        details = {"forests": forests, "settings": asdict(self.settings), "symptoms": self.known_symptoms}
        return SavedModel(KIND, self.trained_on, self.data_through, self.simulated, details, arrays)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "RiskModel":
        saved = load_model(folder, KIND)
        with opening(folder, KIND):
            classifiers = {
                name: _classifier(saved, name) for name in {"heart_rate": 0} | saved.details["forests"]
            }
            if saved.data_through is None:
                raise ValueError("it has no data_through")
            settings, symptoms = ForestSettings(**saved.details["settings"]), tuple(saved.details["symptoms"])
            return cls(classifiers, settings, saved.trained_on, saved.data_through, saved.simulated, symptoms)


def _classifier(saved: SavedModel, name: str) -> Classifier:
    entry = saved.details["forests"][name]
    nodes, roots, drawn, fingerprints = (
        saved.arrays[f"{name}.{part}"] for part in ("nodes", "roots", "drawn", "fingerprints")
    )
    forest, features = Forest(nodes.astype(NODE), roots.astype(np.int64), drawn), tuple(entry["features"])
    known = all(feature in FEATURES or phase_of(feature) in FEATURE_PHASES for feature in features)
    if not (known and forest.is_sound(len(features)) and len(fingerprints) == len(drawn)):
        raise ValueError(f"its {name} forest does not fit its features")
    calibration = PlattScaling(**{key: float(value) for key, value in entry["calibration"].items()})
    return Classifier(features, calibration, forest, fingerprints)


def describe_people(dataset: Dataset) -> str:
    kind = "simulated people" if dataset.simulated else "people"
    words = f"{len(dataset.people):,} {kind}, {dataset.labels.sum():,} of them with Long COVID"
    if dataset.is_release:
        return f"{words}, in the layout of the Stanford study's release"
    infected = dataset.people["infection_date"]
    first, last = f"{infected.min():%B %Y}", f"{infected.max():%B %Y}"
    when = f"in {first}" if first == last else f"between {first} and {last}"
    return f"{words}, infected {when}"


def train(dataset: Dataset, plan: FeaturePlan, seed: int) -> RiskModel:
    """Grow each forest on everyone who has its features. One with too few such people is not grown."""
    classifiers, held_aside = {}, dataset.people.index.isin(plan.held_aside)
    for name, features in plan.forests.items():
        values = dataset.features[list(features)].to_numpy()
        usable = ~np.isnan(values).any(axis=1)
        if rarer_label(dataset.labels[usable & ~held_aside]) < MIN_PER_LABEL:
            continue
        data, rows = BinnedFeatures.of(values[usable], dataset.labels[usable]), np.arange(usable.sum())
        forest, calibration = fit(data, rows, held_aside[usable], plan.settings, generator(seed, KIND, name))
        fingerprints = dataset.windows["fingerprint"].to_numpy(np.int64)[usable]
        classifiers[name] = Classifier(features, calibration, forest, fingerprints)
    symptoms = tuple(sorted(set(dataset.answers["symptom"])))
    trained_on = describe_people(dataset)
    return RiskModel(
        classifiers, plan.settings, trained_on, dataset.data_through, dataset.simulated, symptoms
    )


def baseline_metrics(study: Study, dataset: Dataset, seed: int) -> list[dict[str, object]]:
    """Return a row of areas for age and sex alone under cross-validation, or none if they are not known."""
    labels, people = dataset.labels, dataset.people
    if (traits := baseline_traits(study, people.index, people)) is None:
        return []
    splits = folds(people.index, labels, MIN_PER_LABEL, generator(seed, KIND, BASELINE))
    rankings = [
        Ranking(labels[test], predict_from_traits(traits, labels, train)[test]) for train, test in splits
    ]
    areas = {area: np.mean([getattr(one, area) for one in rankings]) for area in ("roc_auc", "pr_auc")}
    return [{"model": BASELINE, "people": len(labels), **areas}]
