"""A closer look at one typical trial, with SHAP values where the `explain` extra is installed."""

from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np
import pandas as pd

from longcast._core.errors import require
from longcast._individual.learning.forest import LEAF, Forest
from longcast._individual.learning.metrics import Confusion, confusion
from longcast._individual.risk.trials import TrialDesign

MAX_EXPLAINED = 300


@dataclass(frozen=True)
class CaseStudy:
    trial: int
    matrices: dict[str, Confusion]
    model: str  # the one explained
    values: pd.DataFrame = field(repr=False)  # test person × feature
    shap: pd.DataFrame | None = field(repr=False)  # like `values`, in shares of the vote
    rescued: np.ndarray = field(repr=False)  # cases that it finds and the symptom forest misses


def case_study(design: TrialDesign, trials: pd.DataFrame) -> CaseStudy:
    """Refit and explain the trial whose areas are nearest to their means."""
    areas = trials.pivot(index="trial", columns="model", values=["roc_auc", "pr_auc"])
    trial = int(((areas - areas.mean()) ** 2).sum(axis=1).idxmin())
    train, test = design.split(trial)
    labels, forests, flagged = design.labels[test], {}, {}
    for model, data in design.data.items():
        forests[model], calibration = design.fit(model, trial, train)
        flagged[model] = (
            calibration.risks(forests[model].votes(data.values[test])[0]) >= calibration.threshold
        )
    model = next(iter(forests))
    rescued = labels & flagged[model] & ~flagged.get("symptoms", flagged[model])
    values = pd.DataFrame(design.data[model].values[test], columns=design.features[model])[:MAX_EXPLAINED]
    return CaseStudy(
        trial,
        {name: confusion(labels, flags) for name, flags in flagged.items()},
        model,
        values,
        shap_values(forests[model], values) if find_spec("shap") else None,
        rescued[:MAX_EXPLAINED],
    )


def shap_values(forest: Forest, values: pd.DataFrame) -> pd.DataFrame:
    shap = require("shap", extra="explain")
    trees = []
    for root, nodes in zip(forest.roots, np.split(forest.nodes, forest.roots[1:]), strict=True):
        leaf = nodes["feature"] == LEAF
        left = np.where(leaf, -1, nodes["left"] - root)
        trees.append(
            {
                "children_left": left,
                "children_right": np.where(leaf, -1, left + 1),
                "children_default": left,
                "features": nodes["feature"],
                "thresholds": nodes["threshold"],
                "values": nodes["share"][:, None] / len(forest.roots),
                "node_sample_weight": nodes["weight"],
            }
        )
    explained = shap.TreeExplainer({"trees": trees}).shap_values(values.to_numpy())
    return pd.DataFrame(explained, values.index, values.columns)
