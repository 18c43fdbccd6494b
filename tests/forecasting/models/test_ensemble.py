import sys
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from longcast._core.errors import FitError
from longcast._forecasting.history import History
from longcast._forecasting.model import Model
from longcast._forecasting.models.ensemble import quantile_average
from longcast._forecasting.models.paper_ensemble import PaperEnsemble
from longcast.models import Ensemble

_series = np.exp(np.random.default_rng(0).normal(8, 0.3, (2, 30)))
HISTORY = History("all", pd.Period("2020-01", "M"), _series[0], 6, np.append(_series[1], [np.nan] * 6))


@dataclass(frozen=True, kw_only=True)
class Walk(Model):
    step: float

    def sample(self, history, random):
        if not self.step:
            raise FitError("it can't move")
        return 1000 + random.normal(0, self.step, (history.draws, history.horizon)).cumsum(axis=1)


def averaged_paths(members):
    return quantile_average(members, [1 / len(members)] * len(members), np.sum(members, axis=0))


def sample(model):
    return model.sample(HISTORY, np.random.default_rng(0))


@given(arrays(float, (3, 20, 2), elements=st.floats(0, 1e6)))
def test_its_quantiles_are_the_mean_of_the_members(members):
    levels = [0.05, 0.5, 0.9]
    expected = np.quantile(members, levels, axis=1).mean(axis=1)
    assert np.quantile(averaged_paths(list(members)), levels, axis=0) == pytest.approx(expected)


def test_calibrated_members_stay_calibrated_for_the_total():
    walks = np.random.default_rng(0).normal(size=(4, 4000, 6)).cumsum(axis=2)
    lower, upper = np.quantile(averaged_paths(list(walks[:3])).sum(axis=1), [0.05, 0.95])
    truth = walks[3].sum(axis=1)
    assert ((lower < truth) & (truth < upper)).mean() == pytest.approx(0.9, abs=0.02)


def test_the_order_of_members_changes_nothing():
    members = [Walk(name=name, step=step) for name, step in zip("abc", (1, 7, 30), strict=True)]
    first, *others = (sample(Ensemble(name="e", members=order)).paths for order in permutations(members))
    assert all(np.array_equal(first, other) for other in others)


def test_a_failed_member_is_named_and_the_rest_go_on():
    moving, stuck = Walk(name="moving", step=5), Walk(name="stuck", step=0)
    result = sample(Ensemble(name="e", members=(moving, stuck)))
    assert result.lacking == ["stuck (it can't move)"]
    assert np.array_equal(result.paths, sample(moving))
    with pytest.raises(FitError, match="every member failed: stuck"):
        sample(Ensemble(name="e", members=(stuck,)))


def test_the_papers_ensemble_averages_what_its_members_give_alone():
    pytest.importorskip("torch")
    model = PaperEnsemble(lag=3)
    medians = [np.median(sample(member).paths, axis=0) for member in model.members]
    assert [(member.name, member.lag) for member in model.members] == [
        ("arima", 3),
        ("neural", 3),
        ("var", 3),
    ]
    assert np.median(sample(model).paths, axis=0) == pytest.approx(np.mean(medians, axis=0))


def test_without_torch_it_says_that_it_lacked_the_net(monkeypatch):
    sample(PaperEnsemble())  # scipy looks at torch when it is first imported
    monkeypatch.setitem(sys.modules, "torch", None)
    (lacking,) = sample(PaperEnsemble()).lacking
    assert lacking.startswith("neural (This needs torch")
