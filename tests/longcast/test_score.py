import json

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.errors import InputError
from longcast.api.score import score


def forecast(levels=(0.25, 0.5, 0.75), values=(8, 10, 14), **task):
    """It scores 13/3 against 16."""
    usual = {
        "reference_date": "2022-01-01",
        "target": "visits",
        "horizon": 1,
        "target_end_date": "2022-01-08",
    }
    columns = {**usual, "location": "01", **task, "output_type": "quantile", "output_type_id": levels}
    return pd.DataFrame({**columns, "value": values}).dropna(axis=1, how="all")


def series(**columns):
    return pd.DataFrame({"target_end_date": ["2022-01-08"], "location": "01", "observation": 16, **columns})


def weekly(**places):
    dates = pd.date_range("2021-12-18", periods=5, freq="7D")
    return pd.concat(
        pd.DataFrame({"date": dates, "location": name, "long_covid": n}) for name, n in places.items()
    )


def wis(*arguments, **options):
    return list(score(*arguments, **options).scores["wis"])


RIGHT = [pytest.approx(13 / 3)]


def test_it_reproduces_hubevals(reference):
    result = score(reference / "data/scores/hubevals_forecasts.csv", by="location", coverage=80)
    expected = pd.read_csv(reference / "data/scores/hubevals_expected.csv", dtype={"location": str})
    both = result.scores.merge(expected, on=["model_id", "location"], suffixes=("", "_theirs"))
    assert len(both) == len(expected) == len(result.scores)
    names = {
        "wis": "wis_theirs",
        "ae_median": "ae_median_theirs",
        "coverage_80": "interval_coverage_80",
        "coverage_90": "interval_coverage_90",
        "relative_skill": "wis_relative_skill",
        "relative_wis": "wis_scaled_relative_skill",
        "relative_ae": "ae_median_scaled_relative_skill",
    }
    np.testing.assert_allclose(both[list(names)], both[list(names.values())], rtol=1e-13)


def test_it_reproduces_scoringutils_to_the_digits_given(reference):
    scores = score(reference / "data/scores/scoringutils_forecasts.csv").scores.set_index(
        ["model_id", "target"]
    )
    expected = pd.read_csv(reference / "data/scores/scoringutils_expected.csv", index_col=[0, 1])
    expected.columns = expected.columns.str.removeprefix("interval_")
    assert len(scores) == len(expected)
    ours = scores.loc[expected.index, expected.columns].map(lambda value: float(f"{value:.3g}"))
    np.testing.assert_array_equal(ours, expected)


def test_the_example_hub_is_scored_from_its_folder_alone(reference):
    hub = reference / "data/hubverse/example_hub"
    rows = pd.read_csv(next(hub.glob("model-output/UMass-ar/*.csv")), dtype={"location": str}).dropna()
    rows["time_idx"] = (pd.to_datetime(rows["origin_date"]) + pd.to_timedelta(rows["horizon"], "D")).astype(
        str
    )
    rows = rows.merge(pd.read_csv(next(hub.glob("target-data/*.csv"))), on=["time_idx", "location"])
    miss = rows["value_y"] - rows["value_x"]
    scores = score(hub).scores.set_index("model_id")
    assert scores["wis"]["UMass-ar"] == pytest.approx(
        2 * (miss * (rows["output_type_id"] - (miss < 0))).mean()
    )
    assert scores["relative_wis"]["simple_hub-baseline"] == 1


def test_the_command_scores_a_hub_of_mixed_formats(cli, tmp_path):
    rows = forecast(target_end_date=None, age=5).rename(columns={"reference_date": "origin_date"})
    for folder in ("model-output/team-a", "model-output/team-b", "hub-config", "target-data"):
        (tmp_path / folder).mkdir(parents=True)
    pmf = rows[:1].assign(output_type="pmf", output_type_id="large_increase", value=1)
    pd.concat([rows, pmf]).to_csv(tmp_path / "model-output/team-a/2022-01-01-team-a.csv", index=False)
    rows.assign(value=16).to_parquet(tmp_path / "model-output/team-b/round1-team-b.parquet")
    tasks = {"rounds": [{"model_tasks": [{"target_metadata": [{"time_unit": "week"}]}]}]}
    (tmp_path / "hub-config/tasks.json").write_text(json.dumps(tasks))
    pd.concat([series(age=5), series(age=9, observation=1)]).to_csv(tmp_path / "target-data/time-series.csv")
    done = cli("score", tmp_path, "--by", "age", "--baseline", "team-a", "--out", tmp_path / "out")
    assert (done.status, "pmf rows were passed over" in done.err) == (0, True)
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert scores[["model_id", "age", "wis"]].values.tolist() == [["team-a", 5, *RIGHT], ["team-b", 5, 0]]
    assert "team-b had 100% less error than team-a" in (tmp_path / "out/report.html").read_text()


def test_levels_match_despite_floating_point_noise_and_decimal_commas(tmp_path):
    noisy = forecast((0.35000000000000003, 0.5, 0.6499999999999999))
    assert score(noisy, truth=series(observation=9), coverage=30).scores["coverage_30"].item() == 1
    forecast(values=(8.0, 10.0, 14.0)).to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    assert wis(tmp_path / "a.csv", truth=series()) == RIGHT


def test_levels_zero_and_one_are_scored():
    assert wis(forecast((0, 0.25, 0.5, 0.75, 1), (1, 3, 5, 7, 9)), truth=series(observation=5)) == [
        pytest.approx(0.4)
    ]


def test_row_order_and_identical_repeats_change_nothing():
    assert wis([forecast()[::-1], forecast()], truth=series()) == RIGHT


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (forecast((0.1, 0.5, 0.75)), "without a partner: 0.1 and 0.75"),
        (forecast((0.25, 0.75), (1, 2)), "no median"),
        (forecast((25, 50, 75)), "row 1: a quantile's level must be a number from 0 to 1"),
        (forecast(values=(8, 15, 14)), "values that fall"),
        (forecast(values=(8, None, 14)), "row 2: value is blank"),
        (pd.concat([forecast(), forecast(values=(8, 11, 14))]), "two different values at level 0.5"),
        ([forecast(), forecast(values=(8, 11, 14))], "two different values at level 0.5"),
        (forecast().assign(output_type="mean"), "no forecasts to score"),
        (forecast(location="1"), "No forecast has an outcome"),
        (forecast(target_end_date=None), "say what horizons count with --period"),
        (pd.concat([forecast(), forecast(target="deaths")]), "--only-target"),
    ],
)
def test_bad_forecasts_are_refused_with_the_cause(rows, message):
    with pytest.raises(InputError, match=message):
        score(rows, truth=series())


def test_a_time_series_gives_its_latest_release():
    releases = pd.concat([series(as_of="2022-02-01"), series(as_of="2022-01-10", observation=3)])
    assert wis(forecast(), truth=releases) == RIGHT


def test_oracle_output_gives_the_outcome_and_not_an_indicator():
    oracle = pd.concat(
        [series(output_type="quantile"), series(output_type="cdf", output_type_id=20, observation=1)]
    ).rename(columns={"observation": "oracle_value"})
    assert wis(forecast(), truth=oracle.assign(target="visits")) == RIGHT


def test_target_data_in_partitions_keep_their_target(tmp_path):
    for name, outcome in (("wk%20visits", 16), ("deaths", 1)):
        (tmp_path / f"time-series/target={name}").mkdir(parents=True)
        series(observation=outcome).to_parquet(tmp_path / f"time-series/target={name}/part-0.parquet")
    assert wis(forecast(target="wk visits"), truth=tmp_path) == RIGHT


def test_two_outcomes_for_one_forecast_are_refused():
    with pytest.raises(InputError, match=r"two different outcomes.*\(age\)"):
        score(forecast(), truth=pd.concat([series(age=1), series(age=2, observation=3)]))
    with pytest.raises(InputError, match="two different outcomes"):
        score([forecast(model_id="a", oracle_value=1), forecast(model_id="b", oracle_value=2)])


def test_daily_counts_are_summed_to_the_forecasts_weeks_or_months():
    days = pd.DataFrame({"date": pd.date_range("2021-12-01", "2022-02-28"), "long_covid": 2})
    assert wis(forecast(levels=[0.5], values=[0]), truth=days) == [14]
    monthly = forecast([0.5], [0], reference_date="2021-12-31", horizon=2, target_end_date=None)
    assert wis(monthly, truth=days, period="month") == [56]
    with pytest.raises(InputError, match="weeks end on Fridays"):
        score(forecast(target_end_date="2022-01-07"), truth=days)


DAYS = pd.date_range("2021-12-01", "2022-02-28")


def daily(values, **columns):
    return series(target_end_date=DAYS, observation=values, **columns).rename(
        columns={"target_end_date": "date"}
    )


def nothing(**task):
    """Its score is the outcome."""
    return forecast([0.5], [0], **task)


SAWTOOTH = DAYS.day % 5  # 2, 3, 4, 0, 1, 2, 3 in the week to 8 January


@pytest.mark.parametrize(
    ("task", "options", "outcome"),
    [
        ({}, {}, 15),
        ({"horizon": None, "target": "wk inc hosp"}, {}, 15),
        ({"horizon": None}, {"period": "week"}, 15),
        ({"target_end_date": "2022-01-07"}, {}, 13),
        ({"target_end_date": "2022-01-31"}, {}, 61),
        ({"horizon": 7}, {}, 3),
        ({}, {"period": "day"}, 3),
    ],
)
def test_daily_target_data_are_summed_to_each_forecasts_period(task, options, outcome):
    truth = pd.concat([daily(SAWTOOTH), daily(100, location="02")]).sample(frac=1, random_state=0)
    assert wis(nothing(**task), truth=truth, **options) == [outcome]


def test_running_totals_are_not_summed():
    assert wis(nothing(target="wk cum death"), truth=daily(range(1, 91))) == [31 + 8]


def test_weeks_may_end_on_any_day():
    rows = [nothing(), nothing(reference_date="2021-12-31", target_end_date="2022-01-07")]
    assert wis(rows, truth=daily(SAWTOOTH)) == [(15 + 13) / 2]


def test_a_week_that_lacks_a_day_goes_unscored():
    rows = [nothing(), nothing(horizon=2, target_end_date="2022-01-15")]
    result = score(rows, truth=daily(SAWTOOTH)[DAYS != "2022-01-11"])
    assert result.scores[["n", "wis"]].to_numpy().tolist() == [[1, 15]]


@pytest.mark.parametrize(
    ("task", "truth", "message"),
    [
        ({"horizon": None}, daily(2), "days, weeks or months"),
        ({}, daily(range(90)), "running totals"),
        ({"target": "wk cum death"}, daily(SAWTOOTH), "often fall"),
        ({}, daily(0.5), "rates or levels"),
        ({"target": "bed occupancy"}, daily(2), "rates or levels"),
        ({"target": "wk inc"}, daily(2, target="wk inc"), "already be a week's total"),
        ({"target_end_date": "2022-01-31"}, daily(2)[DAYS.weekday == 0], "target data by week"),
    ],
)
def test_target_data_that_may_not_be_summed_are_refused(task, truth, message):
    with pytest.raises(InputError, match=message):
        score(nothing(**task), truth=truth)


def test_a_run_is_scored_against_its_own_target(tmp_path):
    months = pd.date_range("2021-01-01", periods=16, freq="MS")
    counts = pd.DataFrame({"date": months, "long_covid": 500, "visits": [20, 30, 25, 22] * 4})
    run = longcast.backtest(counts, target="visits", model="flat", horizon=1, jobs=1, out=tmp_path / "visits")
    result = score(tmp_path / "visits/quantiles.csv", truth=counts)
    assert list(result.scores["wis"]) == pytest.approx(list(run.scores["wis"]), rel=1e-3)
    assert "The outcomes are the counts' column 'visits'." in result.notes
    for options in ({"target": "long_covid"}, {"period": "week"}, {"truth": counts.drop(columns="visits")}):
        with pytest.raises(InputError, match="forecasts are of 'visits', by month"):
            score(tmp_path / "visits", **{"truth": counts, **options})
    (tmp_path / "visits/run.json").write_text("{")
    with pytest.raises(InputError, match="does not say what was forecast"):
        score(tmp_path / "visits", truth=counts)


@pytest.mark.parametrize("as_target_data", [False, True])
def test_totals_and_the_sum_over_locations_are_added_up_from_the_truth(as_target_data):
    truth = weekly(a=[1, 2, 4, 3, 5], b=[9, 7, 1, 6, 2])
    truth = truth.rename(columns={"long_covid": "observation"}) if as_target_data else truth
    task = {"target": "total", "horizon": 2, "target_end_date": "2022-01-15"}
    result = score([forecast([0.5], [0], location=name, **task) for name in ("a", "b", "all")], truth=truth)
    assert (result.scores["wis"].item(), result.scores_all["wis"].item()) == (8, 16)


def test_a_sum_over_fewer_locations_is_not_held_to_the_sum_of_all():
    rows = [forecast([0.5], [0], location=name) for name in ("a", "b", "all")]
    truth = weekly(a=[1, 2, 4, 3, 5], b=[9, 7, 1, 6, 2], c=[50, 20, 90, 10, 70])
    assert score(rows, truth=truth).scores_all.empty
    assert score(rows, truth=truth, only=["a", "b"]).scores_all["wis"].item() == 9


def test_a_nation_among_its_regions_is_scored():
    truth = weekly(a=[1, 2, 4, 3, 5], b=[9, 7, 1, 6, 2], US=[10, 9, 5, 9, 7])
    rows = [forecast([0.5], [0], location=name) for name in ("US", "a", "nowhere")]
    result = score(rows, truth=truth, by="location")
    assert result.scores.set_index("location")["wis"].to_dict() == {"US": 9, "a": 3}
    assert "No outcome was found for location nowhere." in result.notes


def test_models_that_share_no_forecast_are_not_ranked():
    result = score([forecast(model_id="a", note="late"), forecast(model_id="flat")], truth=series())
    assert "can't be ranked" in result.report.headline
    assert "Forecasts are also told apart by note." in result.notes


def test_bad_options_name_the_choices(cli, tmp_path):
    forecast().to_csv(tmp_path / "2022-01-01-team-a.csv", index=False)
    series().to_csv(tmp_path / "truth.csv", index=False)
    command = ["score", tmp_path / "2022-01-01-team-a.csv", "--out", tmp_path / "out"]
    assert "--truth" in cli(*command).err
    done = cli(*command, "--truth", tmp_path / "truth.csv", "--baseline", "team-b")
    assert (done.status, "Did you mean 'team-a'" in done.err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_age_groups_need_outcomes_of_their_own_and_scenarios_share_one():
    def split(name):
        return pd.concat([forecast(**{name: level}) for level in "AB"])

    assert wis(split("scenario_id"), truth=series()) == [pytest.approx(13 / 3)]
    for truth in (series(), weekly(**{"01": 16})):
        with pytest.raises(InputError, match="several values of age_group"):
            score(split("age_group"), truth=truth)


def weeks(model, first_horizon, miss, count=3):
    ends = pd.date_range("2022-01-08", periods=count, freq="7D")
    return pd.concat(
        forecast([0.5], [16 + miss], model_id=model, horizon=first_horizon + i, target_end_date=end)
        for i, end in enumerate(ends)
    ).assign(observed=16)


def test_models_are_paired_by_their_dates_and_a_forecast_never_sent_is_no_failure():
    result = score([weeks("flat", 1, 4), weeks("team", 0, 1, count=2)], by="horizon")
    team = result.scores.query("model_id == 'team'")
    assert team[["horizon", "relative_wis"]].to_numpy().tolist() == [[1, 0.25], [2, 0.25]]
    pooled = score([weeks("flat", 1, 4), weeks("team", 0, 1, count=2)])
    assert pooled.scores[["n_failed", "n_missing"]].to_numpy().tolist() == [[0, 0], [0, 1]]
    assert "Not sent" in pooled.report.html()


def test_two_runs_that_share_a_models_name_are_told_apart(tmp_path):
    for run, miss in (("cases", 2), ("water", 1)):
        (tmp_path / run).mkdir()
        pd.concat([weeks("flat", 1, 4), weeks("default", 1, miss)]).to_csv(
            tmp_path / run / "quantiles.csv", index=False
        )
    scores = score([tmp_path / "cases", tmp_path / "water"]).scores.set_index("model_id")["relative_wis"]
    assert scores.to_dict() == pytest.approx({"default (cases)": 0.5, "default (water)": 0.25, "flat": 1})


@pytest.mark.parametrize("own", [False, True])
def test_a_missing_value_marker_is_no_outcome(own):
    rows = weeks("a", 1, 1)
    rows["observed"] = [16, -999999, 16]
    given = {} if own else {"truth": rows[["target_end_date", "location", "observed"]]}
    rows = rows if own else rows.drop(columns="observed")
    with pytest.raises(InputError, match="--missing -999999"):
        score(rows, **given)
    assert score(rows, missing=-999999, **given).scores[["n", "wis"]].to_numpy().tolist() == [[2, 1]]


def test_a_negative_outcome_is_scored_only_where_forecasts_go_below_zero():
    with pytest.raises(InputError, match="No forecast has an outcome"):
        score(nothing(), truth=series(observation=-3))
    assert wis(forecast([0.5], [-1]), truth=series(observation=-3)) == [2]


def test_the_log_scale_scores_the_logs_and_keeps_the_outcome():
    result = score(forecast([0.5], [3]), truth=series(observation=15), scale="log")
    assert result.scored[["observed", "median", "wis"]].iloc[0].tolist() == pytest.approx([15, 3, np.log(4)])


def test_samples_get_the_crps_and_energy_score_of_a_plain_loop():
    paths, happened = np.random.default_rng(0).gamma(9, 2, (40, 2)), np.array([16, 21])
    rows = pd.concat(
        forecast(range(40), paths[:, i], horizon=i + 1, target_end_date=end, observed=happened[i])
        for i, end in enumerate(["2022-01-08", "2022-01-15"])
    ).assign(output_type="sample")

    def energy(draws, outcome):
        spread = np.mean([np.linalg.norm(one - other) for one in draws for other in draws])
        return np.mean([np.linalg.norm(one - outcome) for one in draws]) - spread / 2

    found = score(rows.sample(frac=1, random_state=0)).scores.iloc[0]
    assert found["crps"] == pytest.approx(np.mean([energy(paths[:, i], happened[i]) for i in range(2)]))
    assert found["energy_score"] == pytest.approx(energy(paths, happened))
    assert found["ae_median"] == pytest.approx(np.abs(np.median(paths, axis=0) - happened).mean())
    apart = rows.assign(output_type_id=range(80))
    assert score(apart).scores["energy_score"].isna().all()
