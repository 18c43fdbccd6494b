import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from longcast._individual.learning.forest import BinnedFeatures, ForestSettings, grow
from longcast._individual.risk import selection, trials
from longcast._individual.risk.classifier import calibrate, fit
from longcast._individual.risk.dataset import NO_ANSWERS, Dataset
from longcast._individual.risk.describe import cohort_table, symptoms_by_phase
from longcast._individual.risk.explain import shap_values


def sample(people, seed=0, features=5):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(people, features))
    values[:, 1] = values[:, 1] > 0.5
    risks = expit(values[:, 0] + 2 * values[:, 1] - 2)
    return values, rng.random(people) < risks, risks


def forest_on(values, labels, settings):
    rows, columns = map(np.arange, values.shape)
    return grow(BinnedFeatures.of(values, labels), rows, columns, settings, np.random.default_rng(1))


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_is_the_one_that_scikit_learn_grows_on_its_sample(seed):
    values, labels, _ = sample(120, seed)
    forest = forest_on(values[:, :1], labels, ForestSettings(trees=1, depth=3, leaf=4))
    draws = np.bincount((np.random.default_rng(1).random(120) * 120).astype(int), minlength=120)
    tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=4).fit(values[:, :1], labels, draws)
    unseen = sample(300, 9)[0][:, :1]
    np.testing.assert_allclose(forest.votes(unseen)[0], tree.predict_proba(unseen)[:, 1])
    np.testing.assert_array_equal(forest.drawn[:, 0], draws > 0)


@pytest.mark.parametrize("people", [90, 600])
def test_votes_and_importances_agree_with_scikit_learn(people):
    values, labels, _ = sample(people)
    forest, unseen = forest_on(values, labels, ForestSettings(trees=1000)), sample(200, 1)[0]
    theirs = RandomForestClassifier(200, max_depth=8, min_samples_leaf=3, random_state=0).fit(values, labels)
    votes, moves = forest.votes(unseen)
    assert np.abs(votes - theirs.predict_proba(unseen)[:, 1]).mean() < 0.02
    np.testing.assert_allclose(forest.importances(5), theirs.feature_importances_, atol=0.03)
    np.testing.assert_allclose(moves.sum(axis=1) + forest.nodes["share"][forest.roots].mean(), votes)


def test_shap_values_add_up_to_the_vote():
    values, labels, _ = sample(80)
    forest = forest_on(values, labels, ForestSettings(trees=10))
    explained = shap_values(forest, pd.DataFrame(values)).sum(axis=1)
    np.testing.assert_allclose(
        explained + forest.nodes["share"][forest.roots].mean(), forest.votes(values)[0], atol=1e-12
    )


def test_calibration_holds_on_new_people():
    values, labels, _ = sample(5000)
    rows, rng = np.arange(5000), np.random.default_rng(0)
    forest, calibration = fit(
        BinnedFeatures.of(values, labels), rows, rows < 0, ForestSettings(trees=100), rng
    )
    values, labels, truth = sample(5000, 1)
    risks = calibration.risks(forest.votes(values)[0])
    assert np.polyfit(risks, truth, 1) == pytest.approx([1, 0], abs=0.1)
    means = risks[labels].mean(), risks[~labels].mean()
    assert (calibration.mean_if_case, calibration.mean_if_not) == pytest.approx(means, abs=0.03)


def test_useless_votes_give_the_prevalence_and_perfect_ones_no_certainty():
    labels = np.arange(100) < 25
    for votes in (np.full(100, 0.7), 0.5 - 0.1 * labels):
        np.testing.assert_allclose(calibrate(votes, labels).risks(votes), 0.25, atol=0.01)
    np.testing.assert_allclose(calibrate(1.0 * labels, labels).risks(np.array([0, 1])), [1 / 77, 26 / 27])


def dataset_of(people, features=None):
    return Dataset(
        people=people,
        windows=people[[]],
        features=features,
        answers=NO_ANSWERS,
        left_out=pd.Series(),
        last_day=pd.Timestamp.min,
        simulated=True,
    )


@pytest.fixture
def select(monkeypatch):
    """The whole procedure, with fewer repeats."""
    for name, value in {
        "GROUPINGS": 2,
        "THOROUGH": ForestSettings(trees=60),
        "SURVIVORS": 18,
        "SETTINGS_TRIED": 2,
        "GRID": {"trees": (30,)},
    }.items():
        monkeypatch.setattr(selection, name, value)

    def run(values, labels, seed):
        names = [f"dct_{at}" if at != 1 else "acute.cough" for at in range(values.shape[1])]
        dataset = dataset_of(pd.DataFrame({"long_covid": labels}), pd.DataFrame(values, columns=names))
        plan = selection.make_plan(dataset, "select", seed, None)
        return plan, trials.TrialDesign.of(dataset, plan, ["combined", "heart_rate"], seed)

    return run


def test_selection_finds_the_signal_and_its_people_are_never_tested(select, monkeypatch):
    monkeypatch.setattr(selection, "GROUPINGS", 40)
    plan, design = select(*sample(500, features=40)[:2], seed=0)
    assert "dct_0" in plan.heart and plan.symptoms == ("acute.cough",)
    assert len(plan.held_aside) == 200
    for trial in range(5):
        train, test = design.split(trial)
        assert len(test) == 150 and not set(test) & {*plan.held_aside, *train}


def test_shuffled_labels_give_chance_with_selection_included(select):
    aucs = []
    for seed in range(10):
        values, labels, _ = sample(126, seed, features=60)
        _, design = select(values, np.random.default_rng(seed + 99).permutation(labels), seed)
        aucs.append(trials.trial_table(trials.run_trials(design, 5))["roc_auc"].mean())
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)


def test_phase_residuals_of_a_worked_table():
    counts = {("acute", "fever"): 30, ("acute", "fog"): 10, ("chronic", "fever"): 10, ("chronic", "fog"): 30}
    rows = [(person, *cell) for cell, count in counts.items() for person in range(count)] + [
        (1, "acute", "none")
    ]
    cells = symptoms_by_phase(pd.DataFrame(2 * rows, columns=["person_id", "phase", "symptom"]))
    np.testing.assert_allclose(cells["residual"], np.sqrt(5) * np.array([1, -1, -1, 1]))
    np.testing.assert_allclose(cells["q"], 0.025347, rtol=1e-4)


def test_the_cohort_table_of_a_worked_example():
    people = pd.DataFrame(
        {
            "long_covid": [True] * 4 + [False] * 4,
            "age": ["1", "2", "3", "NA", "4", "5", "6", None],
            "smoker": ["yes", "Yes", "yes", "no", "no", "no", "no", "yes"],
        }
    )
    table = cohort_table(dataset_of(people))
    assert table[["level", "known", "long_covid", "others"]].to_numpy().tolist() == [
        ["", 6, 2, 5],
        ["yes", 8, 0.75, 0.25],
    ]
    np.testing.assert_allclose(table["p"], [0.021312, 34 / 70], rtol=1e-4)
    np.testing.assert_allclose(table["q"], [0.042623, 34 / 70], rtol=1e-4)
