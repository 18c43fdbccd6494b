import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from longcast import triage_evaluate, triage_train
from longcast._core.errors import InputError
from longcast._core.options import Workers
from longcast._individual.learning.metrics import Ranking
from longcast._individual.study import Study
from longcast._individual.triage import evaluation, training
from longcast._individual.triage.cases import load_cases
from longcast._individual.triage.evaluation import Fold, FoldScores, allocation_table
from longcast._individual.triage.learners import LEARNERS
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.settings import FeatureWindow, TriageSettings
from longcast._individual.triage.training import Examples, fit
from longcast.reports import charts

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(160, 5))
LABELS = VALUES[:, 0] - VALUES[:, 1] + RANDOM.normal(size=160) > 1.2


@pytest.fixture
def few_folds(monkeypatch):
    monkeypatch.setattr(evaluation, "OUTER_FOLDS", 2)
    monkeypatch.setattr(training, "INNER_FOLDS", 2)


def scores(name, setting):
    (fitted,) = LEARNERS[name].fit(VALUES[:120], LABELS[:120], [setting], RANDOM)
    return LEARNERS[name].score(fitted, VALUES[120:])


def test_stored_models_score_as_scikit_learn_does():
    ridge = LogisticRegression(class_weight="balanced", tol=1e-8).fit(VALUES[:120], LABELS[:120])
    stored = scores("logistic", {"penalty": "l2", "C": 1})
    assert stored == pytest.approx(ridge.decision_function(VALUES[120:]), abs=1e-2)
    machine = SVC(C=1, gamma="auto", class_weight="balanced").fit(VALUES[:120], LABELS[:120])
    assert scores("svm", {"C": 1}) == pytest.approx(machine.decision_function(VALUES[120:]), abs=1e-3)
    shares = (
        KNeighborsClassifier(45, weights="distance")
        .fit(VALUES[:120], LABELS[:120])
        .predict_proba(VALUES[120:])
    )
    assert list(np.argsort(scores("knn", {"k": 45}))) == list(np.argsort(shares[:, 1]))


@pytest.mark.parametrize("name", LEARNERS)
def test_every_model_learns_and_survives_saving(name, tmp_path, few_folds):
    features = np.tile(VALUES, 8)
    examples, settings = (
        Examples({FeatureWindow(): features}, LABELS, np.arange(160)),
        TriageSettings(model=name, tune_for="recall"),
    )
    model, _ = fit(examples, np.arange(120), settings, np.random.default_rng(0))
    model.saved().write(tmp_path)
    loaded = TriageModel.load(tmp_path)
    assert loaded.settings == settings
    assert list(loaded.log_odds(features)) == list(model.log_odds(features))
    assert roc_auc_score(LABELS[120:], loaded.log_odds(features[120:])) > 0.75


def test_nothing_about_a_folds_own_tests_shapes_its_model(study, few_folds):
    settings = TriageSettings(search_window=True)
    examples = Examples.of(load_cases(Study(study), settings, None), settings)
    train, test = np.arange(200), np.arange(200, len(examples.labels))
    spoilt = replace(
        examples,
        labels=np.append(examples.labels[train], ~examples.labels[test]),
        features={window: np.vstack([x[train], 1e3 * x[test]]) for window, x in examples.features.items()},
    )
    first, second = (fit(one, train, settings, np.random.default_rng(0))[0] for one in (examples, spoilt))
    assert (first.window, first.features) == (second.window, second.features)
    assert list(first.fitted["weights"]) == list(second.fitted["weights"])


def test_a_group_stays_in_one_fold_and_the_held_out_tests_in_none(study, few_folds):
    participants = study["participants"].assign(household=np.arange(300) // 3)
    cases = load_cases(Study({**study, "participants": participants}), TriageSettings(), "household")
    cv, held = evaluation.evaluate(
        cases, Examples.of(cases, TriageSettings()), [TriageSettings()], 0, Workers(1), None
    )
    household = participants.set_index("person_id")["household"][cases.tests["person_id"]].to_numpy()
    assert sum(len(set(household[fold.rows])) for fold in [*cv.folds, *held.folds]) == 100
    assert sorted([*cv.rows, *held.rows]) == list(range(len(household)))
    assert len(set(household[held.rows])) == 20


def test_allocation_takes_the_top_and_shares_ties():
    labels = np.arange(40) < 4

    def positivity(scores):
        table = allocation_table(
            [FoldScores(TriageSettings(), "test", [Fold(np.arange(40), scores, None)], labels)]
        )
        return dict(zip(table["capacity"], table["positivity"], strict=True))

    assert [positivity(-np.arange(40))[capacity] for capacity in (0.025, 0.1, 0.2, 1)] == [1, 1, 0.5, 0.1]
    assert list(positivity(np.zeros(40)).values()) == pytest.approx([0.1] * 12)


def test_the_pr_auc_of_luck_is_the_mean_over_all_orders():
    areas = [Ranking([1, 1, 0, 0, 0], order).pr_auc for order in permutations(range(5))]
    assert evaluation.random_pr_auc(5, 2) == pytest.approx(np.mean(areas))


def test_a_real_effect_is_found(trained):
    top = trained.allocation.query("split == 'cv' and capacity == 0.1").iloc[0]
    assert top["positivity"] > 2 * top["random_positivity"]
    assert trained.metrics["roc_auc"][0] > 0.7
    assert trained.features.set_index("feature")["t"]["resting_hr_delta_mean"] > 3


def test_with_shuffled_results_all_features_are_kept_and_nothing_is_claimed(study, few_folds):
    shuffled = study["tests"].assign(result=np.random.default_rng(0).permutation(study["tests"]["result"]))
    result = triage_train({**study, "tests": shuffled}, jobs=1)
    assert len(result.model.features) == 40
    assert any("all were kept" in note for note in result.notes)
    assert abs(result.metrics["roc_auc"][0] - 0.5) < 0.13
    assert "luck" in result.report.headline


def test_row_order_changes_nothing(study, few_folds):
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in study.items()}
    first, second = (triage_train(tables, signals="steps", jobs=1) for tables in (study, shuffled))
    pd.testing.assert_frame_equal(first.metrics, second.metrics)
    assert all(name.startswith("steps") for name in first.model.features)


def test_evaluation_without_xgboost_names_it_and_runs_the_rest(study, few_folds, monkeypatch, cli, tmp_path):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    monkeypatch.setattr(
        charts.Chart, "svg", lambda chart, narrow=False: "" if narrow else repr(chart.figure())
    )
    for name, table in study.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    done = cli("triage", "evaluate", tmp_path, "--out", tmp_path / "out", "--jobs", 1)
    assert (done.status, "xgboost was left out" in done.err) == (0, True)
    metrics = pd.read_csv(tmp_path / "out/metrics.csv")
    assert list(metrics.columns[:5]) == ["model", "signals", "split", "roc_auc", "pr_auc"]
    variants = [
        ("age_and_sex", "none"),
        ("logistic", "steps"),
        ("logistic", "heart-rate"),
        *((name, "both") for name in list(LEARNERS)[:4]),
    ]
    assert sorted(map(tuple, metrics.to_numpy()[:, :3])) == sorted(
        (*one, split) for one in variants for split in ("cv", "test")
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "simulated" in page and "Asymptomatic" in page and "T0000" not in page
    assert cli("triage", "train", tmp_path, "--model", "xgboost", "--out", tmp_path / "out").status == 2


def test_cohorts_are_compared_on_one_split(study, few_folds):
    days = study["daily"][study["daily"]["person_id"] <= "T000200"]
    devices = pd.DataFrame(
        {"person_id": days["person_id"].unique(), "device": ["garmin"] * 30 + ["fitbit"] * 170}
    )
    tables = {
        "tests": study["tests"],
        "daily": study["daily"],
        "devices": devices,
        "heart_rate": pd.DataFrame(
            {"person_id": days["person_id"], "time": days["date"], "bpm": days["resting_hr"]}
        ),
        "steps": days.assign(time=days["date"] + pd.Timedelta("12h")),
    }
    cohorts = triage_evaluate(tables, model="logistic", min_readings=1, jobs=1).cohorts
    assert list(cohorts["tests"]) == pytest.approx([300, 200, 170], abs=5)
    assert (cohorts["cv_roc_auc"] > 0.6).all()


def test_the_smallest_study_runs_and_a_smaller_one_is_refused(study, trained):
    tests = study["tests"][~study["tests"]["person_id"].isin(trained.left_out["person_id"])]
    assert len(triage_train({**study, "tests": tests.groupby("result").head(5)}, jobs=1).metrics) == 4
    with pytest.raises(InputError, match="4 positive and 4 negative"):
        triage_train({**study, "tests": tests.groupby("result").head(4)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tree"}, "must be logistic"),
        ({"group": "devise"}, "Did you mean 'device'"),
        ({"group": "device"}, "from 5 groups"),
        ({"window_end": 0}, "--window-end"),
        ({"window_days": 22}, "--window-days"),
        ({"cohort": "fitbit"}, "outside the cohort"),
    ],
)
def test_bad_options(study, options, message):
    with pytest.raises(InputError, match=message):
        triage_train(study, **options)


def test_age_and_sex_meet_the_same_folds(study, few_folds):
    results = study["tests"].set_index("person_id")["result"][study["participants"]["person_id"]].to_numpy()
    people = study["participants"].assign(age=50, sex=np.where(results, "F", "male"))
    metrics = triage_train({**study, "participants": people}).metrics.set_index("model")
    assert list(metrics.loc["age_and_sex", "roc_auc"]) == [1, 1]
    assert list(metrics.loc["age_and_sex", "tests"]) == list(metrics.loc["logistic", "tests"])
