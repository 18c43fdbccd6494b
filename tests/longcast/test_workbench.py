"""Variants, other libraries' models, ensembles, explanations and run records, as an epidemiologist uses them."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.errors import FitError, InputError
from longcast.models import Arima, Ensemble, Flat, Regressor, StatsForecast, Weibull, paths_from_quantiles
from longcast.options.recorded import recorded_options

SPAN = {"first_origin": "2023-07", "last_origin": "2023-09", "horizon": 2}


def counts(places=("north",)):
    """`wastewater` gives the diagnoses away two months early, and `covid_cases` says nothing."""
    random, dates = np.random.default_rng(0), pd.date_range("2020-01-01", periods=48, freq="MS")
    tables = []
    for place in places:
        waves = np.exp(0.5 * random.normal(size=50))
        columns = {
            "wastewater": 40 * waves[2:],
            "covid_cases": random.poisson(5000, 48),
            "long_covid": random.poisson(900 * waves[:48]),
        }
        tables.append(pd.DataFrame({"date": dates, "location": place, **columns}))
    return pd.concat(tables, ignore_index=True)


def relative_wis(result):
    return result.scores.query("target == 'incident'").set_index("model_id")["relative_wis"]


@dataclass(frozen=True, kw_only=True)
class Fixed(longcast.Model):
    level: float = 0

    def learn(self, histories):
        if not self.level:
            raise FitError("it has no level")
        return self

    def sample(self, history, random):
        return np.full((history.draws, history.horizon), self.level)


def test_one_backtest_compares_drivers_and_runs_every_variant_or_names_it():
    variants = {
        "water": {"model": "arima", "driver": "wastewater", "lag": 2},
        "cases": {"model": "arima", "lag": 2},
    }
    scores = relative_wis(longcast.backtest(counts(), variants=variants, **SPAN))
    assert list(scores.index) == ["default", "water", "cases", "flat"]
    assert scores["water"] < 0.3 * scores["cases"]
    notes = longcast.backtest(counts(), model="flat", variants=variants, **SPAN).notes
    assert any("Unused variants: water and cases" in note for note in notes)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"model": "arima", "driver": "sewage"}, "driver 'sewage', which is no column"),
        ({"model": "arima", "risk": True}, "takes no risk"),
        ({"model": "ensemble", "members": ["flat", "mine"]}, "among its own members"),
        ({"model": "ensemble", "members": ["flat", "arima"], "weights": [1]}, "one weight"),
        ({"model": "ensemble", "members": ["flat", "arima"], "weights": ["a", "b"]}, "weight"),
        ({"model": "ensemble", "members": ["flatt"]}, "Did you mean 'flat'"),
        ({"model": "ensemble"}, "members.* is missing"),
    ],
)
def test_a_variant_that_could_not_do_what_it_says_is_refused(variant, message):
    with pytest.raises(InputError, match=message):
        longcast.backtest(counts(), variants={"mine": variant}, **SPAN)


def test_an_ensemble_weighs_quantiles_or_pools_paths_and_outlives_a_member():
    members = [Fixed(name="low", level=100), Fixed(name="high", level=500), Fixed(name="broken")]
    models = [
        Ensemble(members, name="mean", weights={"high": 1, "broken": 7, "low": 3}),
        Ensemble(members, name="pool", weights=[3, 1, 7], pool="linear"),
        Ensemble(["flat"]),
        "flat",
    ]
    result = longcast.forecast(counts(), model=models, horizon=2)
    assert set(result.paths(model="mean").to_numpy().ravel()) == {200}
    assert result.paths(model="pool").sum(axis=1).value_counts().to_dict() == {200: 750, 1000: 250}
    np.testing.assert_allclose(
        np.sort(result.paths(model="ensemble"), 0), np.sort(result.paths(model="flat"), 0)
    )
    assert "broken (it has no level)" in " ".join(result.problems)


def test_paths_from_quantiles_keep_them_and_carry_errors_as_the_ranges_widen():
    from scipy.stats import norm

    levels, random = np.array([0.05, 0.25, 0.5, 0.75, 0.95]), np.random.default_rng(0)
    for spreads, spread_of_total in ((np.sqrt([1, 2, 3, 4]), np.sqrt(30)), (np.ones(4), 2)):
        quantiles = norm.ppf(levels, 100, spreads[:, None])
        paths = paths_from_quantiles(quantiles, levels, random, 4000)
        np.testing.assert_allclose(np.quantile(paths, levels, axis=0).T, quantiles, atol=0.01)
        assert paths.sum(axis=1).std() == pytest.approx(spread_of_total, rel=0.05)
    with pytest.raises(InputError, match="between 0 and 1"):
        paths_from_quantiles([[1, 2]], [10, 90], random)


def test_a_statsforecast_model_keeps_its_own_quantiles():
    from statsforecast.models import AutoETS

    table = counts()
    theirs = AutoETS().forecast(table["long_covid"].to_numpy(float), 2, level=[50])
    ours = longcast.forecast(table, model=StatsForecast(AutoETS()), horizon=2).table.query(
        "target == 'incident'"
    )
    assert set(ours["model_id"]) == {"AutoETS"}
    np.testing.assert_allclose(
        ours[["lower_50", "upper_50"]].T, [theirs["lo-50"], theirs["hi-50"]], rtol=0.005
    )


def test_any_regressor_learns_from_a_lagged_driver_and_repeats_itself():
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import Ridge

    models = [
        Regressor(Ridge(), driver="wastewater"),
        Regressor(ExtraTreesRegressor(5), driver="none", name="trees"),
    ]
    first, again = (longcast.backtest(counts(), model=models, **SPAN) for _ in range(2))
    assert relative_wis(first)["Ridge"] < 0.3 * relative_wis(first)["trees"]
    pd.testing.assert_frame_equal(first.quantiles, again.quantiles)
    with pytest.raises(InputError, match="Wrap another library's"):
        longcast.backtest(counts(), model=Ridge())


def test_a_fitted_baseline_finds_the_share_and_delay_that_made_the_data():
    table = counts().assign(covid_cases=lambda rows: (rows["wastewater"] * 1000).round())
    (sample,) = longcast.forecast(table, model=Weibull(fit=True)).run.primary_forecast.samples.values()
    assert sample.statistics == pytest.approx({"share": 900 / 40_000, "delay_days": 61}, rel=0.15)


def test_a_constant_covariate_is_named():
    result = longcast.backtest(
        counts().assign(slots=7), model=Arima(covariates=["slots", "wastewater"]), **SPAN
    )
    assert any("slots was constant" in note for note in result.notes)


def test_a_record_replays_its_files_and_models_and_notices_a_change(tmp_path):
    counts().to_csv(tmp_path / "counts.csv", index=False)
    model = Ensemble([Flat(), Arima(driver="wastewater", lag=2)], weights=[1, 3])
    first = longcast.backtest(tmp_path / "counts.csv", model=model, seed=5, out=tmp_path / "a", **SPAN)
    record = json.loads((tmp_path / "a/run.json").read_text())
    assert record["resolved"]["driver"] == ["covid_cases"]
    assert {"statsforecast", "statsmodels", "scipy"} <= set(record["versions"])
    again = longcast.backtest(config=tmp_path / "a/run.json")
    pd.testing.assert_frame_equal(first.quantiles, again.quantiles)
    counts()[1:].to_csv(tmp_path / "counts.csv", index=False)
    with pytest.raises(InputError, match="has changed since that run"):
        longcast.backtest(config=tmp_path / "a/run.json")


def test_a_record_hashes_tables_and_asks_again_for_what_it_cannot_hold(tmp_path):
    tables = counts(), counts(), counts().assign(wastewater=1.0)
    results = [longcast.backtest(table, model=Fixed(name="mine", level=1), **SPAN) for table in tables]
    hashes = [result.record["inputs"][0]["sha256"] for result in results]
    assert hashes[0] == hashes[1] != hashes[2]
    (tmp_path / "run.json").write_text(json.dumps(results[0].record, default=str))
    with pytest.raises(InputError, match="mine came from Python code"):
        recorded_options(tmp_path / "run.json")
    with pytest.raises(InputError, match="Give --counts again"):
        recorded_options(tmp_path / "run.json", ["model"])
    assert recorded_options(tmp_path / "run.json", ["model", "counts"])["horizon"] == 2


def test_a_backtest_from_records_refits_the_delay_at_each_origin(tmp_path):
    seen = []

    class Spy(Fixed):
        def sample(self, history, random):
            seen.append(str(history.delay.data_through))
            return super().sample(history, random)

    longcast.simulate(people=4000, locations=1, wearers=0, tested=0, followed=0, out=tmp_path)
    options = {"model": Spy(name="spy", level=9), "first_origin": "2022-05", "last_origin": "2022-06"}
    cohort = longcast.cohort(tmp_path / "records")
    longcast.backtest(cohort, refit_delay=cohort, **options)
    (tmp_path / "run.toml").write_text('records = "records"\nrefit_delay = true\n')
    longcast.backtest(config=tmp_path / "run.toml", **options)
    assert seen == ["2022-06-30", "2022-05-31"] * 2
    with pytest.raises(InputError, match="needs records"):
        longcast.backtest(cohort, refit_delay=True, **options)


def test_the_explanation_names_the_driver_delay_and_share_that_made_the_data():
    table = counts(["north", "south"])
    result = longcast.forecast(table, driver=["covid_cases", "wastewater"], model=["default", Arima(lag=2)])
    north, rows = result.explanation.of("north"), table.query("location == 'north'").set_index("date")
    assert north.drivers["driver"][0] == result.explanation.drivers["driver"][0] == "wastewater"
    assert north.delay["weight"].idxmax() == 2
    assert north.share["share"].median() == pytest.approx(900 / 40, rel=0.2)
    for fitted in (north.fitted, north.of(model="arima").fitted):
        assert list(fitted["fitted"] + fitted["residual"]) == pytest.approx(
            list(rows["long_covid"][fitted["date"]])
        )
        assert fitted["fitted"].between(fitted["lower_90"], fitted["upper_90"]).all()
    arima = result.explanation.of(model="arima")
    assert list(arima.coefficients.query("term == 'wastewater'")["estimate"]) == pytest.approx(
        [1, 1], abs=0.05
    )
    assert (list(arima.orders["location"]), arima.delay.empty) == (["north", "south"], True)
    assert all(result.explanation.plot(name).axes for name in ("drivers", "delay", "share", "fitted"))
