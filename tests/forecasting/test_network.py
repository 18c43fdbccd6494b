import numpy as np
import pytest

from longcast._forecasting.network import centre_and_spread
from longcast._forecasting.network.distribution import FACTORS, SCORES, Distribution
from longcast._forecasting.network.features import Features
from longcast._forecasting.network.layers import run_network, shipped_weights
from longcast._forecasting.network.windows import bridged, since_opening

NAN = np.nan


@pytest.mark.parametrize("period", ["month", "week"])
def test_numpy_gives_what_torch_does_with_the_shipped_weights(period, monkeypatch):
    torch = pytest.importorskip("torch")
    from training import examples, network

    monkeypatch.setattr(examples, "WORLDS", examples.CHUNK)
    inputs = [
        part.astype(np.float32) for part in next(examples.examples(period, np.random.default_rng(0)))[:4]
    ]
    weights = shipped_weights(period)[-1]
    trained = network.Network(inputs[0].shape[-1], inputs[1].shape[-1])
    trained.load_state_dict({name: torch.tensor(part) for name, part in weights.items()})
    quantiles, loadings = (part.detach().numpy() for part in trained(*map(torch.tensor, inputs)))
    ours = run_network(weights, Features(*inputs[:3], np.zeros(len(quantiles)), inputs[3]))
    np.testing.assert_allclose(ours.quantiles, quantiles, atol=1e-3)
    np.testing.assert_allclose(ours.loadings, loadings, atol=1e-3)


def test_training_depends_on_the_seed_alone(monkeypatch):
    pytest.importorskip("torch")
    from training import __main__ as training
    from training import examples

    monkeypatch.setattr(examples, "WORLDS", examples.CHUNK)
    first, again, other = (training.train("month", 2, seed, 1)[0].last.weight for seed in (1, 1, 2))
    assert first.equal(again)
    assert not first.equal(other)


def test_draws_have_the_given_quantiles_and_correlations():
    spreads, loadings = np.array([0.5, 2, 1]), np.zeros((3, FACTORS))
    loadings[:, 0] = 0.9, 0.5, 0
    normal = Distribution(3 + spreads[:, None] * SCORES, loadings)
    draws = normal.draw(40_001, np.random.default_rng(0))
    assert np.median(draws, axis=0) == pytest.approx(3, abs=0.01)
    assert draws.std(axis=0) == pytest.approx(spreads, rel=0.02)
    assert np.corrcoef(draws.T)[0, 1:] == pytest.approx([0.45, 0], abs=0.02)


def test_gaps_are_bridged_inside_each_row():
    rows = np.array([[NAN, 1, NAN, 3, NAN], [NAN] * 5, [9, NAN, NAN, 0, 1]])
    np.testing.assert_allclose(bridged(rows), [[1, 1, 2, 3, 3], [0] * 5, [9, 6, 3, 0, 1]])


def test_first_zeros_are_unknown_unless_the_counts_are_tiny():
    rows = np.array([[0, 0, 9, 0, 12.0], [0, 0, 1, 0, 2], [0, 0, 0, 0, 0]])
    np.testing.assert_array_equal(since_opening(rows), [[NAN, NAN, 9, 0, 12], *rows[1:]])


@pytest.mark.parametrize("period", ["month", "week"])
def test_steady_counts_are_expected_to_vary_by_chance(period):
    counts = np.random.default_rng(0).poisson([[25], [400]], (50, 2, 40)).reshape(100, 40).astype(float)
    counts[::3, -2:] = NAN
    centre, spread = (
        np.median(part.reshape(50, 2, 2), axis=(0, 2)) for part in centre_and_spread(counts, period, 2)
    )
    assert centre == pytest.approx([25, 400], rel=0.04)
    assert spread == pytest.approx([1 / 5, 1 / 20], rel=0.45)
