"""The trained network, run in numpy."""

from collections import defaultdict
from functools import cache
from importlib.resources import files

import numpy as np

from longcast._core.options import PeriodName
from longcast._forecasting.network.distribution import FACTORS, MIDDLE, SCORES, Distribution
from longcast._forecasting.network.features import GUESSES, Features

Weights = dict[str, np.ndarray]
# The last layer gives a weight for each guess, a shift, a width, the gaps between quantiles, and loadings.
OUTPUTS = (GUESSES, 1, 1, len(SCORES) - 1, FACTORS)
# Real series surprise more than simulated ones, and for longer. So tails are stretched, and this share of
# the variance that steps have in common is taken to last through all of them.
TAIL_STRETCH, LASTING_SHARE = 0.03, 0.5


@cache
def shipped_weights(period: PeriodName) -> list[Weights]:
    """Return the weights of each network that was trained for this period."""
    networks: dict[str, Weights] = defaultdict(dict)
    with files(__package__).joinpath(f"{period}.npz").open("rb") as file, np.load(file) as stored:
        for key in stored:
            network, _, name = key.partition(".")
            networks[network][name] = stored[key].astype(np.float32)
    return list(networks.values())


def _linear(weights: Weights, name: str, values: np.ndarray) -> np.ndarray:
    return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _normalised(state: np.ndarray) -> np.ndarray:
    centred = state - state.mean(axis=1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axis=1, keepdims=True) + 1e-5)


def _blocks(weights: Weights, name: str, state: np.ndarray) -> np.ndarray:
    for block in range(sum(key.startswith(f"{name}.") for key in weights) // 4):
        values, gates = np.split(_linear(weights, f"{name}.{block}.inner", _normalised(state)), 2, axis=1)
        state = state + _linear(weights, f"{name}.{block}.outer", values * (1 + np.tanh(gates / 2)) / 2)
    return state


def run_network(weights: Weights, features: Features) -> Distribution:
    """Return each location's forecast. The encoder reads its past once, and the decoder each step."""
    count, steps, _ = features.by_step.shape
    past = _normalised(_blocks(weights, "encoder", _linear(weights, "past", features.overall)))
    state = _linear(weights, "step", features.by_step.reshape(count * steps, -1))
    state += np.repeat(_linear(weights, "bridge", past), steps, axis=0)
    outputs = _linear(weights, "last", _blocks(weights, "decoder", state)).reshape(count, steps, -1)
    trust, shift, width, gaps, loadings = np.split(outputs, np.cumsum(OUTPUTS)[:-1], axis=2)
    scale = features.scale[:, None, None]
    centre = features.level[:, None, None] + scale * shift + (trust * features.guesses).sum(2, keepdims=True)
    knots = np.pad((scale * np.exp(np.minimum(width + gaps, 6))).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    loadings = loadings / np.sqrt(1 + (loadings**2).sum(axis=2, keepdims=True))
    return Distribution(centre + knots - knots[..., [MIDDLE]], loadings)


def predict(period: PeriodName, features: Features, networks: int | None = None) -> Distribution:
    """Return the shipped networks' mean quantiles. Loadings can't be averaged, so they are the first's."""
    forecasts = [run_network(weights, features) for weights in shipped_weights(period)[:networks]]
    quantiles, loadings = np.mean([own.quantiles for own in forecasts], axis=0), forecasts[0].loadings
    quantiles += (quantiles - quantiles[..., [MIDDLE]]) * TAIL_STRETCH * SCORES**2
    lasting = np.sqrt(LASTING_SHARE * (loadings**2).sum(axis=2, keepdims=True))
    return Distribution(quantiles, np.concatenate([(1 - LASTING_SHARE) ** 0.5 * loadings, lasting], axis=2))
