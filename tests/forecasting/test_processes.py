from itertools import pairwise

import numpy as np
import pytest

from longcast._forecasting.delays import candidate_delays
from longcast._forecasting.models.default.gaussian_process import Bank, Process, fit
from longcast._forecasting.models.default.scales import damp_upper_tail, log_count, poisson_mean


def test_a_walk_with_noise_matches_a_plain_kalman_filter():
    random = np.random.default_rng(0)
    values = random.standard_normal(30).cumsum() + random.standard_normal(30)
    known = np.delete(np.arange(30), [7, 8, 20])
    level, variance, errors = values[0], 1.0, []
    for before, now in pairwise(known):
        variance += 0.5**2 * (now - before)
        errors.append(values[now] - level)
        gain = variance / (variance + 1)
        level, variance = level + gain * errors[-1], variance * (1 - gain)

    bank = Bank((Process(walk=0.5, noise=1),), year=12, window=48)
    posterior = fit(bank, known, values[known], np.zeros(len(known)), horizon=3)
    assert (posterior.errors[0, 0] * posterior.steps[0])[1:] == pytest.approx(errors, abs=2e-3)
    assert posterior.means[0, 0] == pytest.approx([level] * 3, abs=2e-3)
    spread = (posterior.factors[0] ** 2).sum(axis=1)
    assert spread / spread[0] == pytest.approx(
        (variance + 1 + 0.25 * np.arange(1, 4)) / (variance + 1.25), rel=1e-3
    )


@pytest.mark.parametrize("period", ["month", "week"])
def test_every_delay_keeps_every_case(period):
    delays = candidate_delays(period)
    assert delays.spread(np.array([0, 1000.0]), 100).sum(axis=1) == pytest.approx(1000)


@pytest.mark.parametrize("mean", [0, 0.3, 1, 3, 30])
def test_small_counts_come_back_from_the_log_scale_without_bias(mean):
    counts = np.random.default_rng(1).poisson(mean, 200_000)
    assert poisson_mean(log_count(counts).mean()) == pytest.approx(mean, rel=0.05, abs=1e-6)


def test_bending_keeps_the_order_and_all_below_the_knee():
    logs = np.linspace(0, 12, 50)
    result = damp_upper_tail(logs, 6)
    assert (np.diff(result) > 0).all()
    assert (result[logs <= 6] == logs[logs <= 6]).all()
    assert np.exp(result[-1] - 6) == pytest.approx(16)
