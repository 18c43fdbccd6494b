"""Intervals and probabilities for a predicted score, from errors on people held out of training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._individual.severity.index import Index

TAIL = 0.05
MIN_NEIGHBOURS = 100  # people
NEIGHBOUR_SHARE = 0.15


@dataclass(frozen=True)
class ScoreCalibration:
    """The bounds and the chance of reaching the threshold, tabled at the `predicted` scores."""

    predicted: np.ndarray
    lower_90: np.ndarray
    upper_90: np.ndarray
    probability: np.ndarray

    def apply(self, predicted: np.ndarray) -> pd.DataFrame:
        lower, upper, probability = (
            np.interp(predicted, self.predicted, values)
            for values in (self.lower_90, self.upper_90, self.probability)
        )
        return pd.DataFrame(
            {
                "lower_90": np.minimum(lower.round(), np.floor(predicted)),
                "upper_90": np.maximum(upper.round(), np.ceil(predicted)),
                "probability": probability,
            }
        )


def calibrate(held_out: pd.DataFrame, index: Index) -> ScoreCalibration:
    """Table the intervals and chances for each predicted score.

    Errors grow with the score, so each bound comes from the rows with the nearest predictions.
    """
    predicted, observed = held_out["predicted"].to_numpy(), held_out["observed"].to_numpy()
    people = held_out["person_id"].nunique()
    near_people = min(people, max(MIN_NEIGHBOURS, NEIGHBOUR_SHARE * people))
    neighbours = round(near_people * len(held_out) / people) - 1
    # The conformal rank, in people: a quantile of few errors is too narrow for the next one.
    tail = max(0.0, TAIL - (1 - TAIL) / near_people)
    grid = np.arange(0, index.maximum + 0.5, 0.5)
    bounds, errors = [], observed - predicted
    for score in grid:
        distance = np.abs(predicted - score)
        near = distance <= np.partition(distance, neighbours)[neighbours]
        bounds.append(score + np.quantile(errors[near], [tail, 1 - tail]))
    lower, upper = np.clip(bounds, 0, index.maximum).T
    return ScoreCalibration(grid, lower, upper, _chances(predicted, observed >= index.threshold, grid))


def _chances(predicted: np.ndarray, reached: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return the chance of reaching the threshold at each score. The square root evens out the scores' spread."""
    from longcast._individual.learning.platt import fit_platt  # slow to import, and predicting does without

    slope, intercept = fit_platt(np.sqrt(predicted), reached)
    return 1 / (1 + np.exp(-intercept - slope * np.sqrt(grid)))
