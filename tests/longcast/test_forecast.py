import json
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast.reports.formatting import rounded
from longcast.simulation.counts import simulate_counts

LEVELS = [0.01, 0.025, *(round(step / 20, 2) for step in range(1, 20)), 0.975, 0.99]


def total(result, column="median", location="all"):
    rows = result.table.query("target == 'total' and location == @location")
    return rows[column].iloc[-1]


def words(result):
    report = result.report
    return " ".join([*report.banners, *(block for _, block in report.blocks() if isinstance(block, str))])


@pytest.fixture(scope="module")
def counts():
    return simulate_counts(seed=3)


def test_the_command_writes_what_python_returns(cli, tmp_path):
    sites = simulate_counts(3).replace({"Site 1": "<b>=1+1$x$</b>", "Site 2": "=cmd()", "Site 3": "007"})
    sites.to_csv(tmp_path / "counts.csv", index=False)
    done = cli("forecast", tmp_path / "counts.csv", "--out", tmp_path / "out")
    result = longcast.forecast(sites.sample(frac=1, random_state=1)[sites.columns[::-1]])

    assert done.status == 0
    assert result.headline in done.out
    quantiles = pd.read_csv(tmp_path / "out" / "quantiles.csv", dtype={"location": str})
    assert quantiles["value"].tolist() == result.quantiles["value"].tolist()
    assert quantiles["output_type_id"].unique().tolist() == LEVELS
    assert set(quantiles["location"]) == {"007", "<b>=1+1$x$</b>", "'=cmd()", "all"}
    assert set(quantiles["reference_date"]) == {"2022-12-31"}
    assert quantiles.query("output_type_id == 0.5")["value"].tolist() == result.table["median"].tolist()
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;=1+1$x$&lt;/b&gt;" in page
    assert "<script" not in page
    assert json.loads((tmp_path / "out" / "run.json").read_text())["models"]["default"]["class"] == "Default"


def test_totals_and_sums_are_read_off_the_paths():
    result = longcast.forecast(simulate_counts(3))
    summed = sum(result.paths(f"Site {number}") for number in (1, 2, 3))
    assert summed.equals(result.paths())
    assert total(result, "upper_90") == pytest.approx(summed.sum(axis=1).quantile(0.95))
    assert len(result.plot("Site 2").axes) == 1


def test_bad_input_writes_nothing(cli, tmp_path, counts):
    pd.concat([counts, counts[:1]]).to_csv(tmp_path / "counts.csv", index=False)
    done = cli("forecast", tmp_path / "counts.csv", "--out", tmp_path / "new" / "out")
    assert (done.status, done.out) == (2, "")
    assert "rows 2 and 38 are duplicates" in done.err
    assert not (tmp_path / "new").exists()


def test_later_cases_narrow_the_forecast_and_make_passed_months_estimates(counts):
    late = counts.assign(long_covid=counts["long_covid"][:33])
    with_later_cases = longcast.forecast(late)
    ratios = []
    for seed in range(3, 7):
        world = simulate_counts(seed=seed)
        world = world.assign(long_covid=world["long_covid"][:33])
        both = longcast.forecast(world), longcast.forecast(world, origin="2022-09")
        narrow, wide = (total(result, "upper_90") - total(result, "lower_90") for result in both)
        ratios.append(narrow / wide)
    assert max(ratios) < 1 and sum(ratios) / len(ratios) < 0.9
    labels = [row[0] for row in with_later_cases.summary()[0].blocks[0].rows]
    assert labels[2:4] == ["Dec 2022 (estimate)", "Jan 2023"]


def test_a_live_forecast_counts_passed_months_from_today(counts):
    months = pd.period_range(end=pd.Period(date.today(), "M") - 3, periods=len(counts))
    assert longcast.forecast(counts.assign(date=months)).run.passed.sum() == 2


def test_cases_alone_need_a_share_and_say_so(counts):
    cases = counts.assign(covid_cases=10_000 + np.arange(36) % 2).drop(columns="long_covid")
    with pytest.raises(longcast.InputError, match=r"--share.*22%.*1%"):
        longcast.forecast(cases)
    result = longcast.forecast(cases, share=0.01)
    assert "assuming that 1.0% of cases are diagnosed" in result.headline
    assert total(result) == pytest.approx(600, rel=0.1)
    assert total(result, "upper_90") > 4 * total(result, "lower_90")


def test_simulated_counts_say_so_wherever_they_go(counts):
    assert "simulated" in words(longcast.forecast(counts.assign(simulated_data=1)))
    assert "simulated" not in words(longcast.forecast(counts))


def test_a_stopped_driver_is_the_same_as_none(counts):
    stopped = longcast.forecast(counts.assign(covid_cases=counts["covid_cases"][:20]))
    assert stopped.quantiles.equals(longcast.forecast(counts, driver="none").quantiles)
    assert "COVID-19 cases stop with August 2021" in " ".join(stopped.notes)


def test_an_unrelated_driver_gets_no_share_or_delay(counts):
    unrelated = counts.assign(long_covid=np.random.default_rng(0).poisson(400, 36))
    assert "explain little" in words(longcast.forecast(unrelated))
    assert "already happened" in words(longcast.forecast(counts))


def test_a_shrunken_last_month_is_called_out_and_not_forecast(counts):
    broken = counts.copy()
    broken.loc[35, "long_covid"] //= 10
    result = longcast.forecast(broken)
    assert "Check the feed" in words(result)
    assert total(result) == pytest.approx(total(longcast.forecast(counts)), rel=0.15)


def test_incomplete_periods_do_not_enter_the_fit(counts):
    filling = counts.assign(long_covid=counts["long_covid"] * np.append(np.ones(34), [0.9, 0.7]))
    assert longcast.forecast(filling, incomplete=2).table.equals(
        longcast.forecast(counts, incomplete=2).table
    )


def test_late_reports_are_corrected_from_releases(counts):
    def release(months):
        seen = counts[:months].assign(as_of=counts["date"][months - 1] + pd.Timedelta(days=33))
        return seen.assign(long_covid=seen["long_covid"] * np.append(np.ones(months - 2), [0.9, 0.7]))

    corrected = longcast.forecast(pd.concat([release(months) for months in range(28, 37)]))
    final = longcast.forecast(counts)
    assert total(corrected) == pytest.approx(total(final), rel=0.08)
    assert total(longcast.forecast(release(36))) < 0.88 * total(final)
    assert total(corrected, "upper_90") / total(corrected, "lower_90") > total(final, "upper_90") / total(
        final, "lower_90"
    )


def test_a_location_without_data_is_named_and_the_sum_is_withheld(cli, tmp_path):
    sites = simulate_counts(3)
    sites.loc[sites["location"] == "Site 2", "long_covid"] = np.nan
    sites.to_csv(tmp_path / "counts.csv", index=False)
    done = cli("forecast", tmp_path / "counts.csv", "--out", tmp_path / "out")
    assert done.status == 3
    assert "in 2 of 3 locations" in done.out
    assert set(pd.read_csv(tmp_path / "out" / "forecast.csv")["location"]) == {"Site 1", "Site 3"}
    assert pd.read_csv(tmp_path / "out" / "failures.csv")["location"].tolist() == ["Site 2", "all"]


@dataclass(frozen=True, kw_only=True)
class Constant(longcast.Model):
    name: str = "constant"
    value: float = 7

    def sample(self, history, random):
        return np.full((history.draws, history.horizon), self.value)


def test_a_users_model_runs_and_a_broken_one_keeps_its_name(counts):
    result = longcast.forecast(counts, model=[Constant(name="broken", value=-1), Constant()])
    assert total(result) == 42
    assert result.failures["model_id"].tolist() == ["broken"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizn": 3}, "Did you mean 'horizon'"),
        ({"horizon": 0}, "from 1 to 60"),
        ({"period": "day"}, "month or week"),
        ({"model": "convolusion"}, "Did you mean 'convolution'"),
        ({"share": 22}, "0.22 means 22%"),
        ({"origin": "soon"}, "--origin: 'soon' is not a date"),
        ({"origin": "2019-01"}, "Choose a later date"),
        ({"origin": "2022-06", "as_of": "2022-06-15"}, "must be over by the as-of date"),
        ({"since": "2024-01"}, "no complete month since"),
    ],
)
def test_bad_options_name_the_remedy(counts, options, message):
    with pytest.raises(longcast.InputError, match=message):
        longcast.forecast(counts, **options)


def test_a_run_file_finds_its_paths_beside_itself_and_yields_to_options(tmp_path, counts):
    counts.to_csv(tmp_path / "counts.csv", index=False)
    (tmp_path / "run.toml").write_text(
        'counts = "counts.csv"\nhorizon = 3\nmodel = "flat"\norigin = 2022-06-15\n'
    )
    table = longcast.forecast(config=tmp_path / "run.toml", horizon=2).table
    assert set(table["model_id"]) == {"flat"}
    assert table["target_end_date"].max() == pd.Timestamp("2022-08-31")


@pytest.mark.parametrize(
    ("value", "width", "shown"),
    [(22_873, 6_000, "22,900"), (96_410, 150_000, "96,000"), (7.4, 9, "7"), (0, 0, "0")],
)
def test_figures_are_rounded_to_what_their_range_supports(value, width, shown):
    assert rounded(value, width) == shown


def test_englands_raw_files_are_forecast(cli, reference, tmp_path):
    files = [
        reference / "data/england" / name for name in ("ukhsa_cases_daily.csv", "opensafely_tpp_weekly.csv")
    ]
    options = [
        "--driver",
        "newCasesBySpecimenDate",
        "--week-dates",
        "end",
        "--since",
        "2021-02",
        "--origin",
        "2022-02",
    ]
    done = cli("forecast", *files, *options, "--out", tmp_path)
    assert done.status == 0
    assert "new diagnoses from March to August 2022" in done.out
