import zipfile
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.errors import InputError
from longcast._core.risk import read_risk
from longcast._individual.learning.metrics import Ranking
from longcast._individual.risk import explain
from longcast._individual.saved import load_model
from longcast.simulation.population import simulate_population
from longcast.simulation.wearers import simulate_wearers, split_by_infection


def of(study, people):
    return {name: table[table["person_id"].isin(people)] for name, table in study.items()}


def save(study, folder):
    folder.mkdir()
    for name, table in study.items():
        table.to_parquet(folder / f"{name}.parquet")
    return folder


@pytest.fixture(scope="module")
def population():
    return simulate_population(20_000, seed=1)


@pytest.fixture(scope="module")
def study(population):
    return simulate_wearers(population, 170, seed=1)


@pytest.fixture(scope="module")
def earlier(study):
    return split_by_infection(study, "2021-10-01")[0]


@pytest.fixture(scope="module")
def trained(earlier):
    return longcast.risk_train(earlier)


@pytest.fixture(scope="module")
def few(study):
    people = study["participants"]
    return of(study, people.loc[people["infection_date"].between("2022-01-01", "2022-03-15"), "person_id"])


@pytest.fixture(scope="module")
def risk(few, trained):
    return longcast.risk_predict(few, model=trained, as_of="2023-01-01").risk


@pytest.fixture(scope="module")
def small(study):
    people = study["participants"].sort_values("infection_date")
    return of(study, people.groupby("long_covid").head(14)["person_id"])


def test_wearers_come_from_the_population_with_a_daily_rhythm(population, study):
    people = study["participants"].merge(
        population.infections, left_on=["person_id", "infection_date"], right_on=["person_id", "date"]
    )
    assert len(people) == people["person_id"].nunique() == 170
    assert (people["long_covid_x"] == people["long_covid_y"]).all()
    by_hour = study["heart_rate"].groupby(study["heart_rate"]["time"].dt.hour)["bpm"].mean()
    assert by_hour[15] > by_hour[3] + 8
    assert study["heart_rate"]["time"].max() < pd.Timestamp("2023-01-01")


def test_unseen_people_are_ranked_and_everyone_is_accounted_for(study, trained):
    later = split_by_infection(study, "2021-10-01")[1]
    result = longcast.risk_predict(later, model=trained)
    assert sorted([*result.risk["person_id"].unique(), *result.left_out["person_id"]]) == list(
        later["participants"]["person_id"]
    )
    rows = result.risk.query("stage == 'post_acute'").merge(later["participants"], on="person_id")
    assert Ranking(rows["long_covid"], rows["risk"]).roc_auc > 0.7
    assert len(read_risk(result.risk).known_on(None)) == result.risk["person_id"].nunique()


def test_risks_become_available_after_four_and_twelve_weeks(risk):
    waits = (risk["available_date"] - risk["infection_date"]).dt.days.groupby(risk["stage"]).min()
    assert (waits["acute"], waits["post_acute"]) == (28, 84)


@pytest.mark.parametrize("day", ["2022-03-10", "2022-04-20"])
def test_a_risk_uses_nothing_from_after_its_date(few, trained, risk, day):
    dated = {"heart_rate": "time", "steps": "time", "symptoms": "date"}
    cut = {name: few[name][few[name][column] < day] for name, column in dated.items()}
    cut["participants"] = few["participants"].drop(columns="long_covid")
    then = longcast.risk_predict(cut, model=trained, as_of=day).risk
    pd.testing.assert_frame_equal(then, risk[risk["available_date"] <= day].reset_index(drop=True))


def test_row_order_and_chronic_symptoms_change_nothing(few, trained, risk):
    chronic = few["symptoms"].assign(date=pd.Timestamp("2022-12-01"), symptom="brain_fog")
    tables = {**few, "symptoms": pd.concat([few["symptoms"], chronic])}
    mixed = {name: table.sample(frac=1, random_state=0) for name, table in tables.items()}
    pd.testing.assert_frame_equal(longcast.risk_predict(mixed, model=trained).risk, risk)


def test_no_answer_is_not_no_symptoms(few, trained):
    silent = longcast.risk_predict({**few, "symptoms": few["symptoms"][:0]}, model=trained).risk
    assert set(silent["stage"]) == {"heart_rate"} and silent["person_id"].is_unique
    well, foggy = (
        longcast.risk_predict(
            {**few, "symptoms": few["symptoms"].assign(symptom=name)}, model=trained
        ).risk.query("stage == 'post_acute'")
        for name in ("none", "Brain fog")
    )
    assert foggy["risk"].mean() > well["risk"].mean() + 0.05
    assert foggy["reasons"].str.contains("brain fog in weeks 5–12 (raises)", regex=False).all()


def test_a_row_that_says_no_is_no_symptom(few, trained, risk):
    denied = few["symptoms"].assign(symptom="brain_fog", response="No")
    surveys = pd.concat([few["symptoms"].assign(response="Yes"), denied])
    found = longcast.risk_predict({**few, "symptoms": surveys}, model=trained, as_of="2023-01-01").risk
    pd.testing.assert_frame_equal(found, risk)


@pytest.mark.parametrize(
    "smell", ["smell or taste change", "Loss of smell or taste", "loss of smell / taste"]
)
def test_the_wordings_that_severity_takes_give_the_same_risks(few, trained, risk, smell):
    words = {"loss_of_smell": smell, "chest_pain": "Chest pain (sharp)", "brain_fog": "Brain fog / confusion"}
    reworded = {**few, "symptoms": few["symptoms"].replace(words)}
    found = longcast.risk_predict(reworded, model=trained, as_of="2023-01-01").risk
    pd.testing.assert_frame_equal(found, risk)


def test_a_near_miss_stops_only_where_it_hides_a_feature(few, trained, risk):
    def predict(**words):
        reworded = {**few, "symptoms": few["symptoms"].replace(words)}
        return longcast.risk_predict(reworded, model=trained, as_of="2023-01-01").risk

    pd.testing.assert_frame_equal(predict(cough="bad cough", fever="loss of taste"), risk)
    with pytest.raises(InputError, match=r"row \d+: 'bad brain fog' .* resembles 'brain fog'"):
        predict(brain_fog="bad brain fog")


def test_people_in_training_get_out_of_bag_risks_dated_after_the_labels(earlier, trained):
    result = longcast.risk_predict(earlier, model=trained, as_of="2023-01-01")
    labels = earlier["participants"][["person_id", "long_covid"]]
    rows = result.risk.query("stage == 'post_acute'").merge(labels)
    assert rows.loc[rows["long_covid"], "risk"].mean() == pytest.approx(rows["mean_if_case"][0], abs=1e-4)
    assert result.risk["available_date"].min() >= rows["infection_date"].max() + pd.Timedelta(days=84)


def test_the_commands_write_private_files_and_a_model_that_scores_alike(cli, small, few, tmp_path):
    model, out = tmp_path / "model", tmp_path / "out"
    assert cli("risk", "train", save(small, tmp_path / "small"), "--out", model).status == 0
    done = cli("risk", "predict", save(few, tmp_path / "few"), "--model", model, "--out", out)
    assert done.status == 0 and "trained on simulated people" in done.err
    expected = longcast.risk_predict(few, model=longcast.risk_train(small)).risk
    np.testing.assert_allclose(pd.read_csv(out / "risk.csv")["risk"], expected["risk"])
    assert {path.stat().st_mode & 0o777 for path in [*model.iterdir(), *out.iterdir()]} == {0o600}
    page = (out / "report.html").read_text()
    assert "simulated people" in page and "not diagnoses" in page
    assert "P000" not in page + (model / "model.json").read_text()


def test_trees_that_lead_nowhere_are_refused(few, trained, tmp_path):
    saved = trained.model.saved()
    nodes = saved.arrays["combined.nodes"].copy()
    nodes["left"] = 0
    replace(saved, arrays={**saved.arrays, "combined.nodes": nodes}).write(tmp_path)
    assert load_model(tmp_path, "risk").simulated
    with pytest.raises(InputError, match="damaged"):
        longcast.risk_predict(few, model=tmp_path)


def test_evaluate_writes_figures_that_follow_from_its_trials(cli, small, tmp_path):
    assert (
        cli("risk", "evaluate", save(small, tmp_path / "study"), "--trials", 25, "--out", tmp_path).status
        == 0
    )
    aucs = pd.read_csv(tmp_path / "trials.csv").pivot(index="trial", columns="model", values="roc_auc")
    metrics = pd.read_csv(tmp_path / "metrics.csv", index_col="model")
    assert aucs.shape == (25, 4) and metrics["roc_auc"].to_dict() == pytest.approx(aucs.mean().to_dict())
    difference = pd.read_csv(tmp_path / "differences.csv")["difference"][0]
    assert difference == pytest.approx((aucs["combined"] - aucs["symptoms"]).mean())
    page = (tmp_path / "report.html").read_text()
    assert all(
        words in page for words in ("SHAP value", "Symptoms by phase", "The cohort", "Precision and recall")
    )


def test_without_symptoms_or_shap_heart_rate_stands_alone(small, monkeypatch):
    monkeypatch.setattr(explain, "find_spec", lambda name: None)
    result = longcast.risk_evaluate({**small, "symptoms": None, "steps": None}, resting=True, trials=2)
    assert result.metrics["model"].tolist() == ["heart_rate", "age_and_sex"]
    assert result.headline.split(":")[0].endswith("age and sex")
    assert any(".[explain]" in block for _, block in result.report.blocks() if isinstance(block, str))


def test_the_stanford_release_is_read(small, tmp_path):
    people = small["participants"].reset_index(drop=True)
    labels = pd.DataFrame({"Participant": people.index, "LongCovid": people["long_covid"].astype(int)})
    labels.assign(**{"age range": "20-29"}).to_csv(tmp_path / "Demographic_Data.csv", index=False)
    item = "Cognitive dysfunction / slowed thinking / brain fog (choice=Post Acute COVID-19 [from 4 to 12 weeks])"
    labels.query("LongCovid == 1").assign(Symptom=item, Response=1).to_csv(
        tmp_path / "Symptom_Data.csv", index=False
    )
    with zipfile.ZipFile(tmp_path / "RHR_Data.zip", "w") as archive:
        for number, person in people["person_id"][1:].items():
            rows = small["heart_rate"].loc[small["heart_rate"]["person_id"] == person, ["time", "bpm"]][::2]
            archive.writestr(
                f"RHR_Data/{number}_hr.csv", rows.to_csv(index=False, header=["datetime", "heartrate"])
            )
    result = longcast.risk_train(tmp_path)
    assert result.metrics.set_index("model")["roc_auc"]["symptoms"] == 1
    for found in (result, longcast.risk_evaluate(tmp_path, trials=2)):
        assert "chosen on these same people" in found.report.banners[0]
        assert "unseen" not in found.headline
    assert result.left_out.iloc[0].tolist() == ["0", "no heart rate"]
    assert result.model.data_through == date(2025, 2, 7)
    with pytest.raises(InputError, match="no dates"):
        longcast.risk_predict(tmp_path, model=result)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda study: {"steps": None}, {}, "pass --resting"),
        (
            lambda study: {"participants": study["participants"].drop(columns="long_covid")},
            {},
            "'long_covid'",
        ),
        (lambda study: {"participants": study["participants"].assign(long_covid=False)}, {}, "5 people with"),
        (lambda study: {"heart_rate": study["heart_rate"].assign(person_id="x")}, {}, "with no heart rate"),
        (lambda study: {}, {"features": "all"}, "published or select"),
        (lambda study: {}, {"trials": 0}, "--trials"),
    ],
)
def test_bad_input_names_its_cause(few, change, options, message):
    with pytest.raises(InputError, match=message):
        longcast.risk_evaluate({**few, **change(few)}, **options)


def test_risks_from_a_model_near_chance_say_so(few, trained):
    weak = {
        name: replace(one, calibration=replace(one.calibration, roc_auc=0.52))
        for name, one in trained.model.classifiers.items()
    }
    for model, warned in ((replace(trained.model, classifiers=weak), True), (trained, False)):
        notes = longcast.risk_predict(few, model=model, as_of="2023-01-01").notes
        assert ("ROC-AUC was" in " ".join(notes)) == warned


@pytest.mark.parametrize(
    ("told_by", "verdict"), [("symptoms", "adds nothing clear to"), ("heart_rate", "adds to")]
)
def test_the_headline_says_whether_heart_rate_adds_anything(small, told_by, verdict):
    ill = small["participants"].set_index("person_id")["long_covid"]
    rates, surveys = small["heart_rate"], small["symptoms"].assign(symptom="none")
    if told_by == "symptoms":
        surveys["symptom"] = np.where(ill[surveys["person_id"]], "brain_fog", "none")
    else:
        day = (rates["time"] - rates.groupby("person_id", observed=True)["time"].transform("min")).dt.days
        rates = rates.assign(bpm=rates["bpm"] + 2 * day * ill[rates["person_id"]].to_numpy(bool))
    result = longcast.risk_evaluate({**small, "heart_rate": rates, "symptoms": surveys}, trials=20)
    assert result.headline.startswith(f"Heart rate {verdict} symptoms")


def test_age_and_sex_stand_beside_the_forests(small):
    people = small["participants"]
    told = people.assign(age_group=np.where(people["long_covid"], "65+", "20-29"))
    result = longcast.risk_train({**small, "participants": told})
    assert result.metrics.set_index("model")["roc_auc"]["age_and_sex"] == 1
    assert result.headline.endswith("age and sex alone give 1.00.")
    unknown = longcast.risk_train({**small, "participants": people.drop(columns=["age_group", "sex"])})
    assert "age_and_sex" not in set(unknown.metrics["model"]) and "age and sex" in " ".join(unknown.notes)


def test_a_prediction_goes_to_a_forecast(few, trained):
    counts = pd.DataFrame(
        {"date": pd.date_range("2021", periods=24, freq="MS"), "long_covid": 50, "covid_cases": 900}
    )
    scored = longcast.risk_predict(few, model=trained)
    chained, given = (
        longcast.forecast(counts, risk=risk).tables["forecast"] for risk in (scored, scored.risk)
    )
    pd.testing.assert_frame_equal(chained, given)
