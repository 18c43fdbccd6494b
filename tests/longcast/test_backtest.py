import json
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from longcast._core import parallel
from longcast._core.delay import published_delay
from longcast._core.errors import FitError, InputError
from longcast._forecasting.model import Model
from longcast.api import backtest as module
from longcast.api.backtest import backtest
from longcast.api.score import score
from longcast.models import Flat
from longcast.reports.page import Report, Table

SPAN = {"first_origin": "2022-01-15", "last_origin": "2022-03-15"}


def counts(places=("north", "south"), months=24):
    random = np.random.default_rng(0)
    wave = np.tile(1 + 0.5 * np.sin(np.arange(months) / 2), len(places))
    return pd.DataFrame(
        {
            "date": np.tile(pd.date_range("2021-01-01", periods=months, freq="MS"), len(places)),
            "location": np.repeat(places, months),
            "covid_cases": random.poisson(5000 * wave),
            "long_covid": random.poisson(200 * wave),
        }
    )


@dataclass(frozen=True, kw_only=True)
class Last(Model):
    """The last count, with no doubt at all."""

    name: str = "last"
    shortest: int = 0
    seen: list = field(default_factory=list)

    def sample(self, history, random):
        self.seen.append(history)
        if history.observed < self.shortest:
            raise FitError("too short")
        return np.full((history.draws, history.horizon), history.target[-1])


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr(Report, "html", lambda report: report.headline)


def test_the_command_writes_scores_that_a_plain_loop_confirms(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "FORECASTS_PER_WRITE", 50)
    rows = counts(("<i>north", "south, far"))
    rows.to_csv(tmp_path / "counts.csv", index=False)
    done = cli("backtest", tmp_path / "counts.csv", "--horizon", 2, "--step", 2, "--out", tmp_path / "out")
    assert (done.status, "Totals over 2 months" in done.out) == (0, True)
    quantiles = pd.read_csv(tmp_path / "out/quantiles.csv", parse_dates=["reference_date"])
    assert set(quantiles["model_id"]) == {"default", "flat"}
    assert sorted(set(quantiles["output_type_id"])) == [
        0.01,
        0.025,
        *(n / 20 for n in range(1, 20)),
        0.975,
        0.99,
    ]
    truth = rows.pivot(index="date", columns="location", values="long_covid").to_period("M")
    truth["all"] = truth.sum(axis=1)
    losses = []
    for (model, day, target, horizon, place), forecast in quantiles.groupby(
        ["model_id", "reference_date", "target", "horizon", "location"]
    ):
        later = truth[place].reindex(pd.period_range(day, periods=horizon + 1, freq="M")[1:]).to_numpy()
        miss = (later.sum() if target == "total" else later[-1]) - forecast["value"].to_numpy()
        loss = 2 * np.mean(miss * (forecast["output_type_id"].to_numpy() - (miss < 0)))
        losses.append((place == "all", model, target, loss))
    expected = pd.DataFrame(losses).groupby([0, 1, 2])[3].mean()
    for summed, name in ((False, "scores.csv"), (True, "scores_all.csv")):
        assert list(pd.read_csv(tmp_path / "out" / name)["wis"]) == pytest.approx(list(expected[summed]))
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;i&gt;north" in page
    assert "<i>" not in page
    assert json.loads((tmp_path / "out/run.json").read_text())["origins"][-1] == "2022-11-30"


def test_scoring_the_quantiles_gives_the_backtests_own_scores():
    result = backtest(counts(), model="flat", by=["horizon", "location"], **SPAN)
    again = score(result.quantiles, truth=counts(), by=["horizon", "location"])
    order = ["target", "horizon", "location"]
    pd.testing.assert_frame_equal(
        *(each.scores.sort_values(order, ignore_index=True) for each in (result, again)), check_dtype=False
    )


@pytest.mark.parametrize("change", ["counts", "covariates", "deletion"])
def test_nothing_after_the_origin_changes_its_forecast(change):
    rows = counts()
    later = rows["date"] > "2022-02-28"
    changed = {
        "counts": rows.assign(long_covid=rows["long_covid"].mask(later, 3 * rows["long_covid"])),
        "covariates": rows.assign(covid_cases=rows["covid_cases"].mask(later, 1000 * rows["covid_cases"])),
        "deletion": rows[rows["date"] < "2022-04-01"],
    }[change]
    span = {"first_origin": "2022-02-01", "last_origin": "2022-02-01"}
    pd.testing.assert_frame_equal(backtest(rows, **span).quantiles, backtest(changed, **span).quantiles)


def test_forecasts_depend_on_neither_workers_nor_other_origins_and_models(monkeypatch):
    from joblib import parallel_config

    alone = backtest(counts(), first_origin="2022-03-01", last_origin="2022-03-01", jobs=1).quantiles
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    with parallel_config("threading"):
        among = backtest(
            counts(), model=[Last(), "default"], first_origin="2021-12-01", last_origin="2022-03-01", jobs=2
        )
    kept = among.quantiles.query("model_id != 'last' and reference_date > '2022-03-01'")
    pd.testing.assert_frame_equal(alone, kept.reset_index(drop=True))


def releases():
    """The first release ends with June 2021 and reports 100 a month; the second revises all to 130."""
    months = pd.date_range("2020-01-01", "2021-12-01", freq="MS")
    first = pd.DataFrame({"date": months[:18], "as_of": "2021-07-10", "long_covid": 100})
    return pd.concat([first, pd.DataFrame({"date": months, "as_of": "2022-01-10", "long_covid": 130})])


def test_each_origin_sees_its_own_release_and_is_scored_on_the_latest():
    model = Last()
    result = backtest(releases(), model=model, first_origin="2021-06-01", last_origin="2021-09-01", horizon=1)
    assert sorted((len(seen.target), seen.horizon) for seen in model.seen) == [(18, 2), (18, 3), (18, 4)]
    row = result.scores.iloc[0]
    assert (row["wis"], row["n"], row["n_failed"]) == pytest.approx((30, 3, 1))
    assert set(result.failures["reference_date"]) == {pd.Timestamp("2021-06-30")}


def test_a_gap_lets_the_origin_see_a_later_release_and_driver():
    assert backtest(releases(), model=Last(), first_origin="2021-06-01", gap=10).failures.empty
    assert backtest(releases(), model=Last()).failures.empty
    model = Last()
    backtest(counts(), model=model, gap=31, **SPAN)
    assert {np.isfinite(seen.driver).sum() - len(seen.target) for seen in model.seen} == {1}


def test_a_failure_keeps_its_name_and_is_counted():
    result = backtest(counts(), model=[Last(shortest=14), Last(name="never", shortest=99)], **SPAN)
    scores = result.scores.query("target == 'incident'").set_index("model_id")
    assert scores["n_failed"].to_dict() == {"last": 12, "never": 36, "flat": 0}
    assert np.isnan(scores["relative_wis"]["never"])
    assert set(result.quantiles["model_id"]) == {"last", "flat"}
    assert result.evaluation.boards[0].table().rows[-1][:2] == ("never", "no forecasts")
    failures = next(section for section in result.report.sections if section.title == "Failures")
    assert ["never", "too short", "6"] in failures.blocks[0].rows


def test_origins_before_the_data_fail_and_the_command_says_so(cli, tmp_path, no_charts):
    counts().to_csv(tmp_path / "counts.csv", index=False)
    span = ["--first-origin", "2020-12-01", "--last-origin", "2021-03-01"]
    done = cli("backtest", tmp_path / "counts.csv", "--model", "flat", *span, "--out", tmp_path)
    assert (done.status, "flat failed in 4 of its runs" in done.err) == (3, True)
    assert "had been reported by 31 December 2020" in (tmp_path / "failures.csv").read_text()


def test_periods_still_filling_in_are_not_outcomes():
    result = backtest(counts(), model="flat", incomplete=2, first_origin="2022-08-01", by="origin")
    assert list(result.scores.query("target == 'incident'")["n"]) == [4, 2]


def test_risks_enter_from_their_available_date():
    risks = pd.DataFrame({"person_id": range(50), "infection_date": "2021-10-05", "risk": 0.2})
    model = Last()
    backtest(counts(["north"]), model=model, risk=risks.assign(available_date="2022-02-10"), **SPAN)
    assert {len(seen.target): seen.risk is not None for seen in model.seen} == {13: False, 14: True, 15: True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"delay": replace(published_delay(), data_through=date(2022, 2, 15)), **SPAN},
            "would see the future",
        ),
        ({"first_origin": "2022-05-01", "last_origin": "2022-01-01"}, "comes after"),
        ({"first_origin": "2023-05-01"}, "known from January 2021 to December 2022"),
        ({"since": "2022-11-01"}, "at least 3 complete months"),
        (
            {"first_origin": "2021-01-01", "last_origin": "2021-01-01", "model": "flat"},
            "two periods in a row",
        ),
        ({"by": "horizn"}, "Did you mean 'horizon'"),
        ({"baseline": "flatt"}, "no model 'flatt'"),
    ],
)
def test_an_impossible_backtest_is_refused_and_writes_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        backtest(counts(), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_another_baseline_runs_too():
    scores = backtest(counts(), model="flat", baseline="default", **SPAN).scores.set_index("model_id")
    assert list(scores["relative_wis"]["default"]) == [1, 1]


def test_the_report_stays_short_with_many_locations():
    result = backtest(counts([f"site {at}" for at in range(45)]), model=Last(), horizon=1, **SPAN)
    tables = [block for _, block in result.report.blocks() if isinstance(block, Table)]
    assert max(len(table.rows) for table in tables) == 20
    assert "too few origins" in result.report.headline


def test_a_result_is_scored_again_without_its_files():
    first, second = (backtest(counts(), model=Last(), seed=seed, **SPAN) for seed in (1, 2))
    pd.testing.assert_frame_equal(score(first).scores, first.scores)
    assert set(score([first, second], truth=counts()).scores["model_id"]) == {
        "last",
        "flat (run 1)",
        "flat (run 2)",
    }
    assert first.plot("south", "flat").axes
    with pytest.raises(InputError, match="Did you mean 'south'"):
        first.plot("sout")


@pytest.mark.parametrize(
    ("kind", "places"), [("rate", {"north", "south"}), ("level", {"north", "south", "all"})]
)
def test_rates_and_levels_have_no_total_and_rates_no_sum(kind, places, tmp_path, no_charts):
    rows = counts().assign(long_covid=lambda rows: rows["long_covid"] / 70)
    result = backtest(rows, model="flat", out=tmp_path, **{kind: "long_covid"}, **SPAN)
    assert (set(result.quantiles["target"]), set(result.quantiles["location"])) == ({"incident"}, places)
    assert list(score(tmp_path, truth=rows).scores["wis"]) == pytest.approx(list(result.scores["wis"]))


def test_a_suppressed_cell_is_no_outcome():
    rows = counts(["north"]).assign(long_covid=["14", "12", "<11"] * 8)
    result = backtest(rows, model="flat", **SPAN)
    assert set(result.scored.query("target == 'incident'")["observed"]) == {12, 14}
    assert any("8 months with a suppressed count went unscored" in note for note in result.notes)


def test_risks_that_no_origin_saw_or_no_model_takes_are_named():
    risks = pd.DataFrame({"person_id": range(50), "infection_date": "2021-10-05", "risk": 0.2})
    notes = backtest(counts(), model="flat", risk=risks.assign(available_date="2022-12-01"), **SPAN).notes
    assert "none of these models takes them" in notes[0]
    assert "none was available at any origin" in notes[1]


def test_the_headline_claims_no_lead_that_another_ranking_denies():
    @dataclass(frozen=True, kw_only=True)
    class Zigzag(Model):
        """Wrong in each month, and right in total."""

        def sample(self, history, random):
            return np.tile([150.0, 50.0], (history.draws, 1))

    @dataclass(frozen=True, kw_only=True)
    class High(Model):
        def sample(self, history, random):
            return np.full((history.draws, 2), 101.0)

    rows = counts().assign(long_covid=[95, 105] * 12 + [104, 96] * 12)
    models = [Zigzag(name="zigzag"), High(name="high")]
    assert backtest(rows, model=models, horizon=2).headline.startswith("No model leads all 4 rankings")


@pytest.mark.parametrize("marks", [{}, {"from_records": 1}])
def test_outcomes_from_records_are_for_their_owner_only(marks, tmp_path, no_charts):
    rows = counts().assign(**marks)
    result = backtest(rows, model="flat", out=tmp_path / "run", **SPAN)
    again = (
        score(result, out=tmp_path / "result"),
        score(result.quantiles, truth=rows, out=tmp_path / "table"),
    )
    for each in (result, *again):
        assert ((each.out / "scored.csv").stat().st_mode & 0o077 == 0) == bool(marks)
        assert any("not masked" in note for note in each.notes) == bool(marks)


def test_a_masking_flat_does_not_give_away_a_small_last_count():
    def quantiles(last):
        rows = counts(["north"]).assign(long_covid=[9, 4, 12] * 7 + [8, last, 5])
        return backtest(rows, model=Flat(masks_small_counts=True), first_origin="2022-11").quantiles

    pd.testing.assert_frame_equal(quantiles(3), quantiles(9))
