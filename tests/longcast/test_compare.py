import json
import sys
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.counts import read_counts
from longcast._core.errors import InputError, MissingExtraError
from longcast._core.options import CountsOptions
from longcast._forecasting.evaluation.comparison_design import design_comparison
from longcast._forecasting.model import Model
from longcast.simulation.counts import simulate_counts

pytest.importorskip("torch")

RUN_FILE = Path(__file__).parents[2] / "configs" / "compare.toml"
QUICK = {"horizon": 2, "lag": 0, "model": "flat"}


@dataclass(frozen=True, kw_only=True)
class Hundred(Model):
    name: str = "hundred"

    def sample(self, history, random):
        return np.full((history.draws, history.horizon), 100.0)


def counts(locations=1):
    """`pasc_encounters` gives the diagnoses away three months early."""
    table = simulate_counts(locations, 39)
    ahead = table["long_covid"].shift(-3)
    return table.assign(pasc_encounters=ahead)[table["date"] < "2023"]


@pytest.fixture(scope="module")
def result():
    return longcast.compare(counts(), horizon=3, lag=[0, 3], model=Hundred)


def test_the_run_file_and_the_built_in_default_are_the_same():
    assert RUN_FILE.read_text() == files("longcast").joinpath("options/compare.toml").read_text()


def test_with_every_column_the_design_is_the_papers_21_variants():
    paper = tomllib.loads(RUN_FILE.read_text())
    more = ["covid_encounters", "cli_encounters", "covid_cases.sex.male"]
    table = counts().assign(**dict.fromkeys(more, 5))
    archive = read_counts([table], CountsOptions(), [*more, "pasc_encounters"])
    design = design_comparison(archive, paper["covariate_sets"], paper["lag"], [])
    assert len(design.variants) == 21
    assert not design.skipped
    assert len(set(design.names)) == 21 * 4 + 3 + 2  # with the overall ensemble and flat


def test_sets_whose_columns_are_absent_are_listed_as_skipped(result):
    absent = {"covid-encounters", "cli-encounters", "covid-metrics", "demographics", "everything"}
    assert set(result.skipped) == absent | {"weibull-adjusted"}
    assert "cli_encounters" in result.skipped["cli-encounters"]
    assert result.failures.empty


def test_training_fit_selects_the_covariate_and_lag_that_made_the_data(result):
    assert result.selected[0] == "pasc-encounters-lag3"
    assert result.headline.startswith("pasc-encounters-lag3 fitted the past best")
    variants = result.fit[result.fit["kind"] == "ensemble"].sort_values("rank")
    assert variants["median_ape"].is_monotonic_increasing
    assert variants["selected"].tolist() == [True, True, True, False]
    assert variants["n"].nunique() == 1


def test_fit_statistics_match_a_direct_computation(result):
    flat = result.fit.set_index("model_id").loc["flat"]
    training = counts()["long_covid"].to_numpy()[:33]
    errors, observed = np.diff(training)[-flat["n"] :], training[-flat["n"] :]
    assert flat["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert flat["median_ape"] == pytest.approx(100 * np.median(np.abs(errors) / observed))
    assert result.fit[result.fit["kind"].isin(["arima", "neural", "var"])]["aic"].notna().all()


def test_a_users_model_is_scored_on_the_rolling_forecasts_and_the_total(result):
    held_out = counts()["long_covid"].to_numpy()[-3:]
    total = result.totals.set_index("model_id").loc["hundred"]
    assert (total["observed"], total["reference_date"]) == (held_out.sum(), pd.Timestamp("2022-09-30"))
    assert total["percent_error"] == pytest.approx(100 * (300 - held_out.sum()) / held_out.sum())
    outcomes = np.concatenate([held_out, held_out[1:], held_out[2:]])
    scores = result.scores.set_index(["model_id", "target"]).loc["hundred", "incident"]
    assert scores["n"] == 6
    assert scores["wis"] == pytest.approx(np.abs(outcomes - 100).mean())


def test_its_names_give_the_same_forecasts_in_a_backtest(result):
    names = ["cases-lag3", "pasc-encounters-lag0-var", "overall-ensemble"]
    alone = longcast.backtest(counts(), model=names, lag=[0, 3], horizon=3, first_origin="2022-11")
    both = alone.quantiles.merge(result.quantiles, on=list(alone.quantiles.columns[:-1]))
    assert len(both) == 4 * 2 * 3 * 23
    assert np.array_equal(both["value_x"], both["value_y"])
    with pytest.raises(InputError, match="no covariate column cli_encounters"):
        longcast.backtest(counts(), model="cli-encounters-lag0")


def test_the_baselines_are_fitted_and_the_papers_own_models_are_shown():
    table = counts().assign(long_covid=lambda rows: rows["long_covid"] // 20)
    result = longcast.compare(table, **QUICK)
    assert result.totals.set_index("model_id")["percent_error"][["weibull", "lagged-share"]].abs().max() < 60
    assert "pasc-encounters-lag0 (fit no." in result.report.html()
    assert "in the paper)" in result.report.html()


def test_the_overall_ensemble_is_the_mean_of_every_member(result):
    medians = result.quantiles.query("target == 'incident' and output_type_id == 0.5")
    medians = medians.groupby("model_id")["value"].sum()
    members = medians[medians.index.str.endswith(("-arima", "-neural", "-var"))]
    assert len(members) == 12
    assert medians["overall-ensemble"] == pytest.approx(members.mean())


def test_the_held_out_months_change_neither_the_fit_nor_the_forecast_of_the_total():
    table = counts().drop(columns="pasc_encounters")
    changed = table.copy()
    changed.loc[34:, ["covid_cases", "long_covid"]] *= 1000
    first, second = (longcast.compare(data, **QUICK) for data in (table, changed))
    pd.testing.assert_frame_equal(first.fit, second.fit)
    pd.testing.assert_series_equal(first.totals["median"], second.totals["median"])


def test_the_command_writes_a_report_for_several_locations_from_a_run_file(cli, tmp_path):
    counts(2).rename(columns={"covid_cases": "positives"}).to_csv(tmp_path / "counts.csv", index=False)
    (tmp_path / "run.toml").write_text(
        'counts = ["counts.csv"]\nout = "out"\ndriver = "positives"\nhorizon = 1\nlag = [5]\n'
        '[covariate_sets]\n"<b>" = ["covid_cases"]\n[variants.mine]\nmodel = "lagged-share"\nlag = 4\n'
    )
    finished = cli("compare", "--config", tmp_path / "run.toml")
    assert finished.status == 0
    assert "positives stands in for covid_cases" in finished.err
    totals = pd.read_csv(tmp_path / "out/totals.csv")
    assert {"mine", "default", "<b>-lag5", "<b>-lag5-var"} <= set(totals["model_id"])
    assert set(totals["location"]) == {"Site 1", "Site 2", "all"}
    assert json.loads((tmp_path / "out/run.json").read_text())["selected"] == ["<b>-lag5"]
    report = (tmp_path / "out/report.html").read_text()
    assert "in all locations together" in report
    assert "<b>-lag5" not in report


def test_without_torch_the_rest_go_on_and_the_net_is_named(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    table = counts().drop(columns="pasc_encounters")
    lacking = longcast.compare(table, **QUICK)
    assert set(lacking.failures["model_id"]) == {"cases-lag0-neural"}
    assert any("lacked neural" in note for note in lacking.notes)
    assert "[neural]" in lacking.problems[0]
    with pytest.raises(MissingExtraError):
        longcast.compare(table, **QUICK | {"model": "neural"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": -1}, "--lag is -1"),
        ({"horizon": 33}, "needs 5 before them; there are 3"),
        ({"covariate_sets": {"none": []}}, "'none' is empty"),
        ({"variants": {"cases-lag0": {"model": "arima"}}}, "named 'cases-lag0'"),
        ({"variants": {"late": {"model": "var", "lag": 500}}}, "must be from 0 to 104"),
        (
            {"lag": list(range(100)), "covariate_sets": {f"{n}": ["covid_cases"] for n in range(26)}},
            "over the limit",
        ),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        longcast.compare(counts(), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
