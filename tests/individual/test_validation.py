import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from longcast._core.errors import InputError
from longcast._individual.learning.metrics import Ranking, benjamini_hochberg, calibration, confusion
from longcast._individual.learning.splits import folds, holdout


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=30))
def test_metrics_agree_with_scikit_learn_under_ties(pairs):
    labels, scores = map(np.array, zip(*pairs, (True, 3), (False, 2), strict=True))
    ranking = Ranking(labels, scores)
    assert ranking.roc_auc == pytest.approx(sk.roc_auc_score(labels, scores))
    assert ranking.pr_auc == pytest.approx(sk.average_precision_score(labels, scores))
    best = max(confusion(labels, scores >= threshold).f1 for threshold in scores)
    assert sk.f1_score(labels, scores >= ranking.best_f1_threshold) == pytest.approx(best)


def test_rates_and_curves_of_a_worked_example():
    labels, scores = np.array([1, 0, 1, 0, 0]), np.array([5, 4, 3, 2, 1])
    cells = confusion(labels, scores >= 3)
    assert (cells.sensitivity, cells.specificity, cells.precision, cells.accuracy) == (1, 2 / 3, 2 / 3, 0.8)
    assert Ranking(labels, scores).roc_curve()[[0, 33, 34, 100]].tolist() == [0.5, 0.5, 1, 1]
    assert Ranking(labels, scores).pr_curve()[[0, 50, 51, 100]].tolist() == [1, 1, 2 / 3, 2 / 3]


def test_one_class_has_no_auc():
    assert np.isnan(Ranking([1, 1], [0.2, 0.4]).roc_auc)
    assert np.isnan(Ranking([0, 0], [0.2, 0.4]).pr_auc)


def test_true_risks_are_calibrated():
    rng = np.random.default_rng(0)
    risks = rng.random(40_000)
    bins = calibration(rng.random(len(risks)) < risks, risks)
    assert bins["count"].tolist() == [5000] * 8
    np.testing.assert_allclose(bins["observed"], bins["predicted"], atol=0.02)


def test_benjamini_hochberg_ignores_tests_not_made():
    adjusted = benjamini_hochberg([0.01, np.nan, 0.04, 0.03, 0.005])
    np.testing.assert_allclose(adjusted, [0.02, np.nan, 0.04, 0.04, 0.02])


@given(st.integers(0, 1000))
def test_splits_keep_groups_whole_whatever_the_row_order(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 40, 150)
    labels, order = groups % 4 == 0, rng.permutation(150)

    def tested(groups, labels):
        splits = folds(groups, labels, 5, np.random.default_rng(1))
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(150))
        splits.append(holdout(groups, labels, 0.3, np.random.default_rng(1)))
        for train, test in splits:
            assert not set(groups[train]) & set(groups[test])
            assert labels[test].any() and labels[train].any()
        return [set(groups[split.test]) for split in splits]

    assert tested(groups, labels) == tested(groups[order], labels[order])


def test_too_few_groups_for_the_folds():
    with pytest.raises(InputError, match="5 folds need 5"):
        folds(["a", "b"], None, 5, np.random.default_rng(0))
