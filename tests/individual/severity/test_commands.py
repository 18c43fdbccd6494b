import socket
import stat
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.severity import read_severity_share
from longcast._individual.severity import language, task, training
from longcast.api.severity import severity_evaluate, severity_predict, severity_train
from longcast.simulation.visits import simulate_visits


@pytest.fixture(scope="module", autouse=True)
def brief_and_offline():
    def refuse(*_):
        raise AssertionError("A connection was opened.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", refuse)
        patch.setattr(training, "FROZEN", replace(training.FROZEN, epochs=2))
        patch.setattr(training, "FINE_TUNING", replace(training.FINE_TUNING, epochs=1))
        yield


@pytest.fixture
def two_seeds(trained, monkeypatch):
    monkeypatch.setattr(task, "SEEDS", task.SEEDS[:2])


@pytest.fixture(scope="module")
def study(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for name, table in cohort.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("model")


@pytest.fixture(scope="module")
def trained(study, backbone, folder):
    return severity_train(study, backbone=backbone, out=folder)


@pytest.fixture(scope="module")
def boosted():
    return severity_train(simulate_visits(600, seed=4), backbone="none")


def test_training_writes_private_tables_and_a_report_without_records(trained, folder):
    metrics = pd.read_csv(folder / "metrics.csv")
    assert metrics["model"].tolist() == ["network", "xgboost", "last-score", "age_and_sex"]
    assert {"mse", "rmse", "mae", "accuracy", "precision"} < set(metrics)
    assert trained.model.best == metrics["model"][metrics["mse"].idxmin()]
    assert trained.metrics_by_seed["seed"].unique().tolist() == [42, 100, 2024, 555, 777]
    saliency = pd.read_csv(folder / "saliency.csv").set_index("token")
    assert 0 < saliency.loc["menopause", "mean_saliency"] <= saliency.loc["menopause", "max_saliency"] < 1
    assert saliency["people"].min() >= 10
    page = (folder / "report.html").read_text()
    assert 'class="highlighted"' in page
    assert "F0000" not in page
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}


@pytest.mark.usefixtures("two_seeds")
def test_row_order_changes_nothing(trained, cohort, backbone):
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in cohort.items()}
    again = severity_evaluate(shuffled, backbone=backbone).metrics_by_seed
    # Coverage rests on the other seeds' errors.
    pd.testing.assert_frame_equal(again.iloc[:, :-1], trained.metrics_by_seed.iloc[:8, :-1])


@pytest.mark.parametrize("use", ["network", "xgboost", "last-score"])
def test_a_saved_model_predicts_as_the_fresh_one(trained, folder, cohort, use):
    fresh, saved = (severity_predict(cohort, model=one, use=use).severity for one in (trained.model, folder))
    pd.testing.assert_frame_equal(fresh, saved)
    assert set(saved["model"]) == {use}
    assert saved["predicted_score"].between(saved["lower_90"], saved["upper_90"]).all()
    assert saved["predicted_score"].equals(saved["last_score"]) == (use == "last-score")


def test_predict_names_its_model_and_feeds_the_forecast(cli, trained, folder, study, tmp_path):
    finished = cli("severity", "predict", study, "--model", folder, "--out", tmp_path)
    assert finished.status == 0
    assert f"with {trained.best}, which did best in validation" in finished.out
    share = read_severity_share(tmp_path / "severity.csv")
    assert (share.people, share.simulated) == (60, True)
    assert stat.S_IMODE((tmp_path / "severity.csv").stat().st_mode) == 0o600


def test_xgboost_beats_the_last_score_on_new_people_and_its_share_is_right(boosted):
    new = simulate_visits(1000, seed=5)
    metrics = severity_evaluate(new, model=boosted.model).metrics.set_index("model")
    scores = new["visits"]["pasc_score"].to_numpy().reshape(-1, 3)
    assert metrics.loc["last-score", "mse"] == pytest.approx(np.mean((scores[:, 2] - scores[:, 1]) ** 2))
    assert metrics.loc["xgboost", "rmse"] < 0.9 * metrics.loc["last-score", "rmse"]
    assert metrics["coverage_90"].between(0.88, 0.97).all()
    earlier = {**new, "visits": new["visits"][new["visits"].index % 3 < 2]}
    share = severity_predict(earlier, model=boosted.model).share
    assert share.lower_90 < np.mean(scores[:, 2] >= 12) < share.upper_90


def test_nothing_after_the_as_of_date_matters(boosted, cohort):
    day = pd.Timestamp("2021-09-01")
    cut = {name: table[table["date"] <= day] if "date" in table else table for name, table in cohort.items()}
    asked, past = (
        severity_predict(cohort, model=boosted.model, as_of=day),
        severity_predict(cut, model=boosted.model),
    )
    pd.testing.assert_frame_equal(asked.severity, past.severity)
    assert 0 < len(asked.unscored) == 60 - len(asked.severity)
    assert set(asked.severity["available_date"].dt.date) == {boosted.model.data_through}


def test_the_network_hands_incomplete_visits_to_xgboost(trained, cohort):
    daily = cohort["daily"][cohort["daily"]["person_id"] != "F000002"]
    rows = severity_predict({**cohort, "daily": daily}, model=trained.model, use="network").severity
    alone = severity_predict({**cohort, "daily": daily}, model=trained.model, use="xgboost").severity
    assert rows["model"][:3].tolist() == ["network", "xgboost", "network"]
    assert rows.loc[1].equals(alone.loc[1])


def test_missing_wearables_are_named_and_do_not_shift_the_level(boosted):
    cohort = simulate_visits(500, seed=6)
    whole = severity_predict(cohort, model=boosted.model).severity
    bare = severity_predict({**cohort, "daily": None}, model=boosted.model).severity
    assert bare["missing"].str.contains("resting_hr").all()
    assert bare["predicted_score"].mean() == pytest.approx(whole["predicted_score"].mean(), abs=0.4)


def test_a_model_is_not_tested_on_its_own_people(trained, cohort):
    with pytest.raises(InputError, match="trained on everyone"):
        severity_evaluate(cohort, model=trained.model)
    others = {
        name: table.assign(person_id="new" + table["person_id"])
        for name, table in simulate_visits(25, seed=8).items()
    }
    both = {name: pd.concat([cohort[name], others[name]]) for name in cohort}
    tested = severity_evaluate(both, model=trained.model)
    pd.testing.assert_frame_equal(tested.metrics, severity_evaluate(others, model=trained.model).metrics)
    assert "Left out: 60 people whom the model was trained on." in tested.notes


def test_another_backbone_is_refused(trained, cohort, make_backbone):
    with pytest.raises(InputError, match="not the backbone"):
        severity_predict(cohort, model=trained.model, use="network", backbone=make_backbone(1))


@pytest.mark.usefixtures("two_seeds")
def test_fine_tuning_changes_and_keeps_the_backbone(cohort, backbone, trained, tmp_path):
    tuned = severity_train(cohort, backbone=backbone, fine_tune=True, objective="paper", out=tmp_path)
    assert not np.array_equal(tuned.model.network.probe, trained.model.network.probe)
    restored = language.restore(tuned.model.network).stored()
    np.testing.assert_array_equal(restored.probe, tuned.model.network.probe)
    assert len(severity_predict(cohort, model=tmp_path, use="network").severity) == 60


def test_only_the_default_backbone_has_a_stand_in(backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(language, "DEFAULT_BACKBONE", str(tmp_path))
    monkeypatch.setattr(language, "SECOND_BACKBONE", str(backbone))
    notices = Notices()
    assert language.choose_backbone(None, False, notices).name == str(backbone)
    assert "could not be downloaded" in notices.notes[0]
    with pytest.raises(InputError, match="Can't load the backbone"):
        language.choose_backbone(str(tmp_path), False, notices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--index", "2019"], "2023 and 2024"),
        (["--history", "height"], "name another column"),
        (["--fine-tune"], "needs a backbone"),
    ],
)
def test_bad_options_leave_nothing_behind(cli, study, tmp_path, options, message):
    finished = cli("severity", "train", study, "--backbone", "none", "--out", tmp_path / "out", *options)
    assert (finished.status, message in finished.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_studies_that_do_not_fit_are_refused(boosted, cohort):
    with pytest.raises(InputError, match="needs 30 or more"):
        severity_train(simulate_visits(29), backbone="none")
    with pytest.raises(InputError, match="no column for menopause"):
        severity_predict(
            {**cohort, "participants": cohort["participants"].drop(columns="menopause")}, model=boosted.model
        )


@pytest.mark.usefixtures("two_seeds")
def test_a_missing_extra_gets_its_remedy(cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"\[language\]"):
        severity_train(cohort)
    assert severity_predict(cohort, model=severity_train(cohort, backbone="none").model).share.people == 60


@pytest.mark.usefixtures("two_seeds")
def test_the_confounder_study_prints_every_model(backbone, capsys, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    from benchmarks import confounder

    confounder.main(["--backbone", str(backbone), "--people", "40"])
    printed = capsys.readouterr().out
    assert [printed.count(f"| {name} |") for name in ("network, cal", "network, paper", "xgboost")] == [
        2,
        2,
        1,
    ]


def test_scores_that_never_vary_are_refused_and_ones_that_never_move_are_repeated(monkeypatch):
    monkeypatch.setattr(task, "SEEDS", task.SEEDS[:2])
    people = np.repeat(np.arange(40), 2)
    visits = pd.DataFrame({"person_id": people.astype(str), "date": ["2022-01-01", "2022-04-01"] * 40})
    with pytest.raises(InputError, match="every later visit scores 0"):
        severity_train({"visits": visits.assign(pasc_score=0)}, backbone="none")
    steady = {"visits": visits.assign(pasc_score=people % 2 * 20)}
    model = severity_train(steady, backbone="none").model
    scored = severity_predict(steady, model=model, as_of="1 Feb 2022")
    assert scored.model == "last-score" and set(scored.severity["visit_date"]) == {pd.Timestamp("2022-01-01")}


def test_age_and_sex_are_shown_and_never_predict(cohort):
    ages = cohort["participants"].set_index("person_id")["age"]
    visits = cohort["visits"].assign(pasc_score=(ages[cohort["visits"]["person_id"]].to_numpy() - 30) / 3)
    study = {"participants": cohort["participants"], "visits": visits}
    trained = severity_train(study, backbone="none")
    assert trained.metrics.set_index("model")["rmse"]["age_and_sex"] < 0.2
    assert severity_predict(study, model=trained).model == "last-score"
