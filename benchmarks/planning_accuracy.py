"""The accuracy figures of pooling and strata, on simulated counts: `python -m benchmarks.planning_accuracy`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

import longcast
from longcast._forecasting.forecast import LEVELS, quantiles_of
from longcast._forecasting.models.default.model import Default
from longcast.planning.strata import from_target
from longcast.simulation.counts import simulate_counts

WORLDS, SITES, HORIZON = 100, 12, 6
SMALL_SITES, THINNING = SITES // 2, 0.003  # about 7 diagnoses a month, against 2,200


@dataclass(frozen=True, kw_only=True)
class Alone(Default):
    name: str = "alone"

    def sample_many(
        self, histories: Sequence[longcast.History], randoms: Sequence[np.random.Generator]
    ) -> list:
        return [Default().sample(history, random) for history, random in zip(histories, randoms, strict=True)]


def scores(paths: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The mean WIS, and how often the 90% range held, of paths (... × draw × horizon)."""
    errors = truth[..., None] - quantiles_of(paths)
    lower, upper = np.moveaxis(quantiles_of(paths, (0.05, 0.95)), -1, 0)
    wis = 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors)
    return np.array([wis.mean(), ((lower <= truth) & (truth <= upper)).mean()])


def world_scores(months: int, fall: float, seed: int) -> np.ndarray:
    """Model (pooled, alone) × size (small, large) × score."""
    counts, series = simulate_counts(SITES, months + HORIZON, seed=seed), ["covid_cases", "long_covid"]
    kept = np.repeat(np.where(np.arange(SITES) < SMALL_SITES, THINNING, 1), months + HORIZON)
    # The share falls everywhere over five months, starting one to eight months before the origin.
    fallen = np.tile(np.clip((np.arange(months + HORIZON) - months + 1 + seed % 8) / 5, 0, 1), SITES)
    chances = np.column_stack([kept, kept * (1 - fall) ** fallen])
    counts[series] = np.random.default_rng(seed).binomial(counts[series], chances)
    truth = counts["long_covid"].to_numpy().reshape(SITES, -1)[:, months:]
    past = counts[counts["date"] < counts["date"][months]]
    made = longcast.forecast(past, model=["default", Alone()], new_counts=series, jobs=1).run.forecasts
    sizes = slice(SMALL_SITES), slice(SMALL_SITES, None)
    return np.array([[scores(each.paths[size], truth[size]) for size in sizes] for each in made.values()])


def pooling() -> pd.DataFrame:
    rows, resamples = [], np.random.default_rng(0).integers(WORLDS, size=(2000, WORLDS))
    for months, fall in ((9, 0), (30, 0), (30, 0.5)):
        found = np.array([world_scores(months, fall, 9000 + world) for world in range(WORLDS)])
        for at, size in enumerate(("small", "large")):
            pooled, alone = found[:, :, at, 0].T
            ratios = pooled[resamples].sum(axis=1) / alone[resamples].sum(axis=1)
            held = found[:, :, at, 1].mean(axis=0)
            rows.append(
                [months, fall, size, pooled.sum() / alone.sum(), *np.quantile(ratios, [0.025, 0.975]), *held]
            )
    return pd.DataFrame(
        rows, columns=["months", "fall", "sites", "wis_ratio", "lower", "upper", "held", "held_alone"]
    )


def strata() -> pd.DataFrame:
    """Three strata whose log weights take a random walk, under a total that is known."""
    rows, random = [], np.random.default_rng(1)
    for size, walk in ((30, 0), (30, 0.07), (3000, 0), (3000, 0.07)):
        held = []
        for _ in range(300):
            weights = np.array([6, 3, 1]) * np.exp(random.normal(0, walk, (24 + HORIZON, 3)).cumsum(axis=0))
            counts = random.multinomial(size, weights / weights.sum(axis=1, keepdims=True)).astype(float)
            parts = from_target(np.full((500, HORIZON), size), counts[:24], np.full(24, size), random)
            held.append(scores(parts.sum(axis=1), counts[24:].sum(axis=0))[1])
        rows.append([size, walk, np.mean(held)])
    return pd.DataFrame(rows, columns=["per_month", "walk", "held"])


if __name__ == "__main__":
    print(pooling().round(3), strata().round(3), sep="\n\n")
