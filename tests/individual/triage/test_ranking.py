import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from longcast import triage_rank, wearables
from longcast._core.errors import InputError
from longcast.simulation.testing import simulate_testing

DAYS = pd.date_range(end="2021-03-31", periods=60)


def steady(person, last_rate=60, steps=8000):
    return pd.DataFrame(
        {"person_id": person, "date": DAYS, "resting_hr": [60] * 57 + [last_rate] * 3, "steps": steps}
    )


def test_unseen_people_about_to_test_positive_come_first(trained):
    others = simulate_testing(3000, seed=2)
    due = others["tests"][others["tests"]["test_date"] == "2021-03-25"]
    daily = others["daily"][others["daily"]["person_id"].isin(due["person_id"])]
    ranking = triage_rank({"daily": daily}, model=trained, date="2021-03-25", tests=20).ranking
    assert ranking["score"].is_monotonic_decreasing
    assert list(ranking["selected"]) == [True] * 20 + [False] * (len(ranking) - 20)
    assert due.set_index("person_id")["result"][ranking["person_id"][:20]].mean() > 2 * due["result"].mean()


def test_the_day_itself_later_days_and_row_order_change_nothing(study, trained):
    daily, tests = study["daily"].copy(), study["tests"].copy()
    daily.loc[daily["date"] >= "2021-03-25", ["resting_hr", "steps"]] = 150
    tests["result"] = tests["result"].where(tests["test_date"] < "2021-03-25")
    changed = {**study, "daily": daily.sample(frac=1, random_state=0), "tests": tests}
    first, second = (
        triage_rank(tables, model=trained, date="2021-03-25", tests=9) for tables in (study, changed)
    )
    pd.testing.assert_frame_equal(first.ranking, second.ranking)
    assert len(first.ranking) + len(first.left_out) == 300
    earlier = set(tests["person_id"][tests["result"] == 1]) - set(first.left_out["person_id"])
    assert set(first.ranking.dropna(subset="recent_positive")["person_id"]) == earlier
    assert any("no fair trial" in note for note in first.notes)


def test_a_constant_baseline_gives_a_finite_score(trained):
    daily = pd.concat([steady("flat"), steady("ill", 70), steady("in bed", steps=0)])
    ranking = triage_rank({"daily": daily}, model=trained, date="2021-04-01", tests=5).ranking
    assert np.isfinite(ranking["score"]).all() and len(ranking) == 3
    assert ranking.iloc[0][["person_id", "resting_hr_change"]].tolist() == ["ill", 6]


@pytest.mark.parametrize(("column", "signals"), [("steps", "heart-rate"), ("resting_hr", "steps")])
def test_a_missing_signal_is_named(trained, column, signals):
    for daily in (steady("a").drop(columns=column), steady("a").assign(**{column: None})):
        with pytest.raises(InputError, match=f"'{column}' is absent or blank.*--signals {signals}"):
            triage_rank({"daily": daily}, model=trained, date="2021-04-01", tests=1)


def test_stale_data_are_pointed_out(trained):
    notes = triage_rank({"daily": steady("a")}, model=trained, date="2021-04-04", tests=1).notes
    assert any("more than 2 of days −5 to −1" in note for note in notes)


def test_ties_go_by_a_lot_that_changes_daily(trained):
    study = {"daily": pd.concat(steady(f"{person:02}") for person in range(41))}
    first, second = (
        triage_rank(study, model=trained, date=day, tests=5) for day in ("2021-03-31", "2021-04-01")
    )
    assert (
        len(
            {
                frozenset(ids[:5])
                for ids in (
                    first.ranking.person_id,
                    second.ranking.person_id,
                    sorted(first.ranking.person_id),
                )
            }
        )
        == 3
    )
    assert any("by lot" in note for note in first.notes)


def test_the_command_writes_a_private_list_and_says_who_was_left_out(trained, cli, tmp_path):
    trained.model.saved().write(tmp_path / "model")
    pd.concat([steady("=<b>", 75), steady("007"), steady("new")[-10:]]).to_csv(
        tmp_path / "daily.csv", index=False
    )
    (tmp_path / "participants.csv").write_text("person_id\nnever\n")
    command = [
        "triage",
        "rank",
        tmp_path,
        "--model",
        tmp_path / "model",
        "--tests",
        1,
        "--out",
        tmp_path / "out",
    ]
    done = cli(*command, "--date", "2021-04-01")
    assert done.status == 0 and "2 more can't be scored" in done.out and "007" not in done.out + done.err
    assert list(pd.read_csv(tmp_path / "out/ranking.csv")["person_id"]) == ["'=<b>", "007"]
    left_out = dict(pd.read_csv(tmp_path / "out/left_out.csv").to_numpy())
    assert "no usable day" in left_out["never"] and "baseline" in left_out["new"]
    assert "=&lt;b&gt;" in (tmp_path / "out/report.html").read_text()
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "out").iterdir()} == {0o600}
    stale = cli(*command, "--date", "2022-01-01")
    assert (stale.status, "Check --date" in stale.err) == (2, True)


def test_a_model_that_does_not_match_its_arrays_is_refused(study, trained, tmp_path):
    trained.model.saved().write(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    manifest["details"]["features"].pop()
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        triage_rank(study, model=tmp_path, date="2021-04-01", tests=1)


@pytest.mark.parametrize(
    ("tables", "tests", "message"),
    [
        ({}, 1, "needs a daily table"),
        ({"daily": steady("a").iloc[:, :2]}, 1, "no column"),
        ({}, 0, "--tests"),
    ],
)
def test_bad_input(trained, tables, tests, message):
    with pytest.raises(InputError, match=message):
        triage_rank(tables, model=trained, date="2021-04-01", tests=tests)


def test_a_folder_that_wearables_wrote_can_be_ranked(trained, tmp_path):
    days = pd.concat([steady("a"), steady("b", 70)])
    days.set_axis(["user_code", "day", "resting_pulse", "steps_count"], axis=1).to_csv(
        tmp_path / "w.csv", index=False
    )
    wearables(tmp_path / "w.csv", out=tmp_path / "study")
    ranking = triage_rank(tmp_path / "study", model=trained, date="2021-04-01", tests=1).ranking
    assert list(ranking["person_id"]) == ["b", "a"]


def test_a_list_from_a_model_near_chance_says_so(trained, tmp_path):
    metrics = trained.metrics.query("model == 'logistic'").set_index("split")
    assert trained.model.roc_auc == metrics.at["cv", "roc_auc"]
    replace(trained.model, roc_auc=0.52).saved().write(tmp_path)
    weak, sound = (
        " ".join(triage_rank({"daily": steady("a")}, model=model, date="2021-04-01", tests=1).notes)
        for model in (tmp_path, trained)
    )
    assert "ROC-AUC was 0.52" in weak and "ROC-AUC" not in sound
