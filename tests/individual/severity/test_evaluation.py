import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from longcast._individual.severity.calibration import calibrate
from longcast._individual.severity.evaluation import measures
from longcast._individual.severity.index import INDEXES
from longcast._individual.severity.task import task_on, validation_splits

INDEX = INDEXES[2023]


def outcomes(people, seed):
    """Errors that grow with the prediction, and are skewed."""
    random = np.random.default_rng(seed)
    predicted = random.uniform(1, 20, people)
    return pd.DataFrame(
        {
            "person_id": range(people),
            "predicted": predicted,
            "observed": random.poisson(predicted).clip(0, 34),
        }
    )


def test_measures_agree_with_scikit_learn():
    rows = outcomes(300, 0).assign(lower_90=3, upper_90=15)
    scores = rows["observed"], rows["predicted"]
    flags = [column >= 12 for column in scores]
    assert measures(rows, INDEX) == pytest.approx(
        {
            "mse": metrics.mean_squared_error(*scores),
            "rmse": metrics.root_mean_squared_error(*scores),
            "mae": metrics.mean_absolute_error(*scores),
            "accuracy": metrics.accuracy_score(*flags),
            "precision": metrics.precision_score(*flags),
            "recall": metrics.recall_score(*flags),
            "coverage_90": np.mean([3 <= score <= 15 for score in rows["observed"]]),
        }
    )


def test_intervals_and_chances_hold_at_low_and_high_scores():
    new = outcomes(30_000, 2)
    new = new.join(calibrate(outcomes(2000, 1), INDEX).apply(new["predicted"].to_numpy()))
    for _, rows in new.groupby(pd.qcut(new["predicted"], 4), observed=True):
        assert 0.88 < rows["observed"].between(rows["lower_90"], rows["upper_90"]).mean() < 0.98
        assert rows["probability"].mean() == pytest.approx((rows["observed"] >= 12).mean(), abs=0.035)


def test_a_threshold_that_nobody_reaches_gives_small_chances():
    rows = outcomes(100, 0).assign(observed=0)
    assert calibrate(rows, INDEX).apply(np.array([1.0, 20.0]))["probability"].max() < 0.01


def test_no_person_is_in_two_of_training_stopping_and_testing():
    pairs = pd.DataFrame({"person_id": np.arange(300) % 100, "next_score": outcomes(300, 0)["observed"]})
    splits = validation_splits(pairs, 12, seed=0)
    assert len({tuple(test) for _, test in splits.values()}) == 5
    for train, test in splits.values():
        sides = [*task_on(pairs, train, 12, "cal", 0).split, test]
        people = [pairs["person_id"].iloc[rows].nunique() for rows in sides]
        assert sum(people) == 100
        assert people[2] == 20
