"""The five classifiers. Each is fitted to standardised features, and kept as plain arrays.

A score is a log odds as if both results were equally common, so zero is the threshold for recall.
Libraries are imported where they are used: ranking with the default needs none of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from longcast._core.errors import require
from longcast._individual.triage.settings import ModelName

Arrays = Mapping[str, np.ndarray]
Grid = Sequence[Mapping[str, Any]]

TREES = 100
KERNEL_ROWS = 2_000  # scored at once
SOLVERS: dict[str, dict[str, Any]] = {
    "l2": {"solver": "newton-cholesky"},
    # The tolerance is liblinear's own default. The features overlap, so a finer one takes 50 times as long.
    "l1": {"solver": "liblinear", "l1_ratio": 1, "tol": 0.01, "max_iter": 1_000, "random_state": 0},
}


@dataclass(frozen=True)
class ClassifierFamily:
    title: str
    grid: Grid  # the simplest first, since it wins a tie
    fit: Callable[
        [np.ndarray, np.ndarray, Grid, np.random.Generator], Iterator[Arrays]
    ]  # one for each setting
    score: Callable[[Arrays, np.ndarray], np.ndarray]
    max_rows: int | None = None  # a sample of this size is fitted, where time would grow as its square


def _balanced_log_odds(share: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    share = 0.99 * share + 0.01 * prevalence  # votes can be all or none
    return np.log(share / (1 - share)) - np.log(prevalence / (1 - prevalence))


def _fit_logistic(
    values: np.ndarray, labels: np.ndarray, grid: Grid, rng: np.random.Generator
) -> Iterator[Arrays]:
    from sklearn.linear_model import LogisticRegression

    for setting in grid:
        solver = SOLVERS[setting["penalty"]]
        fitted = LogisticRegression(C=setting["C"], class_weight="balanced", **solver).fit(values, labels)
        yield {"weights": np.append(fitted.coef_, fitted.intercept_)}


def _score_logistic(fitted: Arrays, values: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose last digit depends on a row's position: equal people must tie.
    return (values * fitted["weights"][:-1]).sum(axis=1) + fitted["weights"][-1]


def _fit_knn(
    values: np.ndarray, labels: np.ndarray, grid: Grid, rng: np.random.Generator
) -> Iterator[Arrays]:
    for setting in grid:
        yield {"points": values, "labels": labels, "k": np.array(min(setting["k"], len(labels)))}


def _score_knn(fitted: Arrays, values: np.ndarray) -> np.ndarray:
    from sklearn.neighbors import KNeighborsRegressor

    neighbours = KNeighborsRegressor(int(fitted["k"]), weights="distance", algorithm="brute")
    shares = neighbours.fit(fitted["points"], fitted["labels"].astype(float)).predict(values)
    return _balanced_log_odds(shares, fitted["labels"].mean())


def _fit_svm(
    values: np.ndarray, labels: np.ndarray, grid: Grid, rng: np.random.Generator
) -> Iterator[Arrays]:
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    gamma = np.array(1 / values.shape[1])
    kernel = rbf_kernel(values, gamma=float(gamma))
    for setting in grid:
        machine = SVC(C=setting["C"], kernel="precomputed", class_weight="balanced").fit(kernel, labels)
        weights, bias = machine.dual_coef_[0], machine.intercept_
        yield {"points": values[machine.support_], "weights": weights, "bias": bias, "gamma": gamma}


def _score_svm(fitted: Arrays, values: np.ndarray) -> np.ndarray:
    from sklearn.metrics.pairwise import rbf_kernel

    blocks = np.array_split(values, len(values) // KERNEL_ROWS + 1)
    kernels = (rbf_kernel(block, fitted["points"], float(fitted["gamma"])) for block in blocks)
    return np.concatenate([kernel @ fitted["weights"] for kernel in kernels]) + fitted["bias"]


def _fit_forest(
    values: np.ndarray, labels: np.ndarray, grid: Grid, rng: np.random.Generator
) -> Iterator[Arrays]:
    from longcast._individual.learning.forest import BinnedFeatures, ForestSettings, grow

    data, rows, columns = (
        BinnedFeatures.of(values, labels),
        np.arange(len(values)),
        np.arange(values.shape[1]),
    )
    for setting in grid:
        forest = grow(data, rows, columns, ForestSettings(TREES, **setting), rng)
        yield {"nodes": forest.nodes, "roots": forest.roots, "prevalence": np.array(labels.mean())}


def _score_forest(fitted: Arrays, values: np.ndarray) -> np.ndarray:
    from longcast._individual.learning.forest import Forest

    forest = Forest(fitted["nodes"], fitted["roots"], np.empty((0, len(fitted["roots"])), bool))
    if not forest.is_sound(values.shape[1]):
        raise ValueError("its trees lead nowhere")
    return _balanced_log_odds(forest.votes(values)[0], fitted["prevalence"])


def _fit_xgboost(
    values: np.ndarray, labels: np.ndarray, grid: Grid, rng: np.random.Generator
) -> Iterator[Arrays]:
    xgboost = require("xgboost", extra="boost")
    data = xgboost.QuantileDMatrix(values, labels, nthread=1, max_bin=32)
    common = {"objective": "binary:logistic", "scale_pos_weight": 1 / labels.mean() - 1, "base_score": 0.5}
    for setting in grid:
        booster = xgboost.train(
            {**common, "eta": 0.1, "nthread": 1, "max_bin": 32, **setting}, data, TREES // 2
        )
        yield {"trees": np.frombuffer(booster.save_raw("ubj"), np.uint8)}


def _score_xgboost(fitted: Arrays, values: np.ndarray) -> np.ndarray:
    booster = require("xgboost", extra="boost").Booster({"nthread": 1}, model_file=bytearray(fitted["trees"]))
    return booster.inplace_predict(values, predict_type="margin").astype(float)


LEARNERS: dict[ModelName, ClassifierFamily] = {
    "logistic": ClassifierFamily(
        "Logistic regression",
        [{"penalty": penalty, "C": c} for penalty in ("l2", "l1") for c in (0.001, 0.01, 0.1, 1, 10, 100)],
        _fit_logistic,
        _score_logistic,
    ),
    "knn": ClassifierFamily(
        "Nearest neighbours", [{"k": k} for k in (45, 15, 5)], _fit_knn, _score_knn, 10_000
    ),
    "svm": ClassifierFamily(
        "Support vector machine", [{"C": c} for c in (0.1, 1, 10)], _fit_svm, _score_svm, 3_000
    ),
    "forest": ClassifierFamily(
        "Random forest", [{"depth": 3, "leaf": 5}, {"depth": 6, "leaf": 3}], _fit_forest, _score_forest
    ),
    "xgboost": ClassifierFamily(
        "XGBoost", [{"max_depth": depth} for depth in (2, 4)], _fit_xgboost, _score_xgboost
    ),
}
