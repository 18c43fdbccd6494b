"""A real Dask scheduler and two worker processes, on loopback."""

import os
import signal
from dataclasses import dataclass

import pytest

import longcast
from longcast._forecasting.models.default.convolution import Convolution
from longcast.simulation.counts import simulate_counts

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scheduler():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=60
    ) as cluster:
        yield cluster.scheduler_address


def test_a_comparison_gives_the_same_numbers(scheduler):
    options = {"lag": 0, "horizon": 2, "covariate_sets": {"cases": ["covid_cases"]}}
    there = longcast.compare(simulate_counts(), scheduler=scheduler, **options)
    assert there.totals.equals(longcast.compare(simulate_counts(), jobs=1, **options).totals)


def test_wearable_features_give_the_same_risks(scheduler):
    study = longcast.simulate(people=2000, wearers=40, tested=0, followed=0).studies["study"]
    model = longcast.risk_train(study, jobs=1)
    there = longcast.risk_predict(study, model=model, scheduler=scheduler)
    assert there.risk.equals(longcast.risk_predict(study, model=model, jobs=1).risk)


def test_a_backtest_survives_a_killed_worker(scheduler, tmp_path):
    killed, test_process = tmp_path / "killed", os.getpid()

    @dataclass(frozen=True, kw_only=True)
    class KillsItsWorkerOnce(Convolution):
        name: str = "model"

        def sample(self, history, random):
            if len(history.target) == 30 and not killed.exists():
                killed.touch()
                assert os.getpid() != test_process
                os.kill(os.getpid(), signal.SIGKILL)
            return super().sample(history, random)

    options = {"model": KillsItsWorkerOnce(), "first_origin": "2022-01"}
    there = longcast.backtest(simulate_counts(2), scheduler=scheduler, **options)
    assert killed.exists()
    assert there.quantiles.equals(longcast.backtest(simulate_counts(2), jobs=1, **options).quantiles)
