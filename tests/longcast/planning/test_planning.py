import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import longcast
from longcast._core.delay import published_delay
from longcast.reports.charts import Chart
from longcast.reports.page import Bullets, Report, Section, Table
from longcast.reports.workbook import write_workbook
from longcast.simulation.counts import simulate_counts

SITES = ["Site 1", "Site 2", "Site 3"]
HIERARCHY = pd.DataFrame({"nation": "N", "clinic": SITES, "region": ["East", "East", "West"]})
SLOTS = pd.DataFrame({"location": SITES, "slots": [3000, 1000, 2000], "waiting": [50, 0, 400]})
LOADS = pd.DataFrame({"location": SITES, "affected": [100, 200, 300]})


@dataclass(frozen=True, kw_only=True)
class Ten(longcast.Model):
    name: str = "ten"

    def sample(self, history, random):
        return np.full((history.draws, history.horizon), 10.0)


@dataclass(frozen=True, kw_only=True)
class Echo(longcast.Model):
    """Forecasts the driver that it is given."""

    name: str = "echo"

    def sample(self, history, random):
        return np.tile(np.nan_to_num(history.driver[-history.horizon :]), (history.draws, 1))


@pytest.fixture(scope="module")
def sites():
    return simulate_counts(3)


@pytest.fixture(scope="module")
def one():
    return simulate_counts(seed=3)


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr(Chart, "svg", lambda *_, **__: "")
    monkeypatch.setattr("longcast.pipeline.run.track_record", lambda *_: None)


def totals(table, key, column="median"):
    return table.query("target == 'total' and horizon == horizon.max()").set_index(key)[column]


def words(result):
    blocks = [block for _, block in result.report.blocks()]
    items = [item for block in blocks if isinstance(block, Bullets) for item in block.items]
    return " ".join([*items, *(block for block in blocks if isinstance(block, str))])


def test_regions_and_waiting_lists_are_read_off_the_sites_paths(sites):
    result = longcast.forecast(sites, hierarchy=HIERARCHY, capacity=SLOTS)
    east = result.paths("Site 1") + result.paths("Site 2")
    assert result.paths("East").equals(east)
    assert totals(result.regions, "location", "upper_90")["East"] == pytest.approx(
        east.sum(axis=1).quantile(0.95)
    )
    lists = {}
    for site, slots, waiting in SLOTS.itertuples(index=False):
        for _, demand in result.paths(site).items():
            waiting = (waiting + demand - slots).clip(lower=0)
        lists[site] = waiting
    last = result.capacity.groupby("location").last()
    assert last.loc["East", "waiting_mean"] == pytest.approx(
        (lists["Site 1"] + lists["Site 2"]).mean(), abs=1e-3
    )
    assert last.loc["all", "waiting_upper_90"] == pytest.approx(sum(lists.values()).quantile(0.95))
    assert last.loc["Site 3", "chance_over_slots"] == pytest.approx((demand > 2000).mean(), abs=1e-3)


def test_a_failed_site_withholds_every_sum_with_it(sites, no_charts):
    broken = sites.assign(long_covid=sites["long_covid"].mask(sites["location"] == "Site 2"))
    result = longcast.forecast(
        broken, hierarchy=HIERARCHY, capacity=SLOTS, caseload=LOADS, recovery_months=6, changed_risk=2
    )
    assert set(result.regions["location"]) == {"West"}
    assert (
        set(result.capacity["location"]) == set(result.caseload["location"]) == {"Site 1", "Site 3", "West"}
    )
    assert set(result.scenarios["location"]) == {"Site 1", "Site 3"}
    assert "no sum for East and N, since it would lack Site 2" in " ".join(result.problems)
    assert "no sum for East" in result.report.html()
    together = longcast.forecast(broken, slots=10, model="flat")
    assert together.capacity is None
    assert "no waiting list for all" in " ".join(together.problems)


def test_a_site_without_counts_or_slots_is_not_taken_for_zero(sites):
    wider = pd.concat([HIERARCHY, pd.DataFrame([{"nation": "N", "clinic": "Site 4", "region": "West"}])])
    result = longcast.forecast(sites, model=Ten(), hierarchy=wider, capacity=SLOTS[:2])
    assert set(result.regions["location"]) == {"East"}
    assert "The counts have no Site 4" in " ".join(result.problems)
    assert set(result.capacity["location"]) == {"Site 1", "Site 2", "East"}


def test_a_regions_slots_are_shared_and_hold_until_the_next_date(sites, tmp_path):
    (tmp_path / "slots.csv").write_text(
        "Clinic;Month;Slots;Waiting list\n east ;2023-03;30;\nEAST;2022-06;15;5\nSite 3;;10;0\n"
    )
    table = longcast.forecast(
        sites, model=Ten(), hierarchy=HIERARCHY, capacity=tmp_path / "slots.csv"
    ).capacity
    assert table.query("location == 'East'")["waiting_mean"].tolist() == [10, 15, 5, 0, 0, 0]
    assert table.query("location == 'all'")["slots"].tolist() == [25, 25, 40, 40, 40, 40]


def test_months_before_the_count_are_not_counted_twice(one, no_charts):
    options = {
        "model": Ten(),
        "slots": 4,
        "waiting": 100,
        "affected": 0,
        "recovery_months": 1200,
        "visit_rate": 2,
    }
    result = longcast.forecast(one, origin="2022-06", as_of="2022-09-03", **options)
    assert result.capacity["waiting_mean"].tolist() == [106, 112, 118, 124]
    assert result.caseload["affected_median"].tolist() == pytest.approx([10, 20, 30, 40], rel=0.002)
    assert result.caseload["visits_median"].tolist() == pytest.approx([10, 30, 50, 70], rel=0.002)
    assert "is taken to be that of 1 September 2022" in words(result)
    assert "recover every 1200 months" in words(result)
    assert len(longcast.forecast(one, counted_on="2023-01-28", **options).capacity) == 5


def test_scenarios_move_the_forecast_as_the_simulation_would():
    counts = simulate_counts(months=48, drift=0, seed=5)
    past, weights = counts[:42], published_delay().weights("month")
    wave = pd.DataFrame({"date": counts["date"][42:], "covid_cases": 3 * counts["covid_cases"][36:42].mean()})
    result = longcast.forecast(past, scenarios=wave, changed_risk=[0.5, 1], delay=published_delay())
    found = totals(result.scenarios, "scenario")
    due = 0.22 * np.convolve([*past["covid_cases"], *wave["covid_cases"]], weights)[42:48].sum()
    already = 0.22 * np.convolve(past["covid_cases"], weights)[42:48].sum()
    assert found["Your cases"] == pytest.approx(due, rel=0.05)
    assert found["Risk × 0.5"] == pytest.approx((found["Main forecast"] + already) / 2, rel=0.05)
    assert found["Risk × 1"] == found["Main forecast"] == totals(result.table, "location")["all"]


def test_a_changed_risk_keeps_the_share_of_a_forecast_from_cases_alone(one):
    result = longcast.forecast(one.drop(columns="long_covid"), delay=published_delay(), changed_risk=0.999)
    assert totals(result.scenarios, "scenario").pct_change().iloc[1] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(
    ("origin", "wave", "first"),
    [
        ("2022-09", "last-winter", "2021-10"),
        ("2022-04", "last-winter", "2021-11"),
        ("2022-09", "2020-03", "2020-03"),
    ],
)
def test_a_wave_replays_past_cases(one, origin, wave, first):
    table = longcast.forecast(one, model=Echo(), origin=origin, wave=wave).scenarios
    replayed = table.query("scenario != 'Main forecast' and target == 'incident'")["median"]
    assert replayed.tolist() == one.query("date >= @first")["covid_cases"][:6].tolist()


def test_a_total_of_future_cases_is_split_as_lately(sites):
    future = pd.DataFrame({"date": ["2022-12", "2023-01"], "covid_cases": [1, 9000]})
    table = longcast.forecast(sites, model=Echo(), scenarios=future).scenarios.query(
        "scenario == 'Your cases'"
    )
    lately = sites.query("date >= '2022-07'").groupby("location")["covid_cases"].sum()
    assert totals(table, "location")[SITES].tolist() == pytest.approx(9000 * lately / lately.sum(), abs=0.01)


def test_scenarios_that_cannot_be_honest_are_left_out_with_the_reason(one, no_charts):
    unrelated = one.assign(long_covid=np.random.default_rng(0).poisson(400, 36))
    result = longcast.forecast(unrelated, wave="last-winter")
    assert set(result.scenarios["scenario"]) == {"Main forecast"}
    assert "cannot be shown: changes in COVID-19 cases explain little" in words(result)
    assert (
        "changes nothing that the model" in longcast.forecast(one, model="flat", changed_risk=2).problems[0]
    )
    stopped = one.assign(covid_cases=one["covid_cases"][:20])
    assert "needs recent COVID-19 cases" in longcast.forecast(stopped, wave="2020-03").problems[0]


def test_strata_add_up_and_leave_the_forecast_alone(sites):
    women = np.random.default_rng(0).binomial(sites["long_covid"], 0.7)
    counts = sites.assign(
        **{
            "long_covid.sex.female": women,
            "long_covid.sex.male": sites["long_covid"] - women,
            "long_covid.x": np.nan,
        }
    )
    result = longcast.forecast(counts)
    whole, parts = totals(result.table, "location", "mean")["all"], totals(result.strata, "stratum", "mean")
    assert parts.sum() == pytest.approx(whole, abs=0.01)
    assert parts["female"] == pytest.approx(0.7 * whole, rel=0.01)
    assert "no breakdown by group" in " ".join(result.notes)
    without = longcast.forecast(counts, strata="none")
    assert without.strata is None
    assert without.table.equals(result.table)


def test_strata_of_cases_need_their_fitted_risks(one):
    counts = one.assign(
        **{f"covid_cases.sex.{level}": one["covid_cases"] / 2 for level in ("female", "male")}
    )
    assert longcast.forecast(counts, model=Ten()).strata is None
    delay = longcast.Delay(1.5, 5, 0.2, 1, 12, strata={"sex": {"female": 0.3, "male": 0.1}})
    parts = totals(longcast.forecast(counts, model=Ten(), delay=delay).strata, "stratum")
    assert parts.tolist() == pytest.approx([45, 15], abs=1)


def frame(text):
    rows = [line.split(",") for line in text.split("/")]
    return pd.DataFrame(rows[1:], columns=rows[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": "400"}, "pass --slots 400"),
        ({"capacity": frame("clinic,slots/Elsewhere,4")}, "no location 'Elsewhere'"),
        ({"waiting": 3}, "--waiting needs --slots"),
        ({"affected": 3}, "needs --recovery-months or --recovery"),
        ({"slots": 1, "capacity": SLOTS}, "Keep one"),
        ({"slots": float("nan")}, "must be from 0"),
        ({"slots": 1, "referred": 40}, "from 0.001 to 1"),
        ({"slots": 1, "counted_on": "2021-01-01"}, "--counted-on is 2021-01-01"),
        ({"capacity": frame("location,slots/Sight 1,4")}, "Did you mean 'Site 1'"),
        ({"capacity": frame("location,slots/Site 1,-4")}, "slots is -4"),
        ({"capacity": frame("location,slots/Site 1,4/all,9")}, "would count twice"),
        ({"capacity": frame("slots/4/5")}, "both give the slots"),
        ({"capacity": frame("location,slots,waiting/Site 1,4,/Site 2,4,1")}, "no figures for waiting"),
        ({"capacity": frame("date,slots/2023-03,4")}, "no slots for 'all' in January 2023"),
        ({"hierarchy": HIERARCHY[:2]}, "no row for Site 3"),
        ({"hierarchy": HIERARCHY.assign(nation=["A", "B", "B"])}, "is under both"),
        ({"affected": 3, "recovery_months": 6, "label": "patient visits"}, "not newly affected people"),
        ({"affected": 3, "recovery": frame("months,still_affected/6,60")}, "0.6 means 60%"),
        ({"affected": 3, "recovery": frame("months,still_affected/3,0.2/6,0.5")}, "can only fall"),
        ({"scenarios": frame("date,covid_cases/2023-01-01,5/2023-01-08,5")}, "both give one month"),
        ({"scenarios": frame("date,covid_cases/2023-01,5/2023-03,5")}, "skips a month"),
        ({"scenarios": frame("date,location,covid_cases/2023-01,Site 1,5")}, "no rows for Site 2 and Site 3"),
        ({"wave": "2015-01"}, "Choose a date among those"),
        ({"changed_risk": 2, "driver": "none"}, "need a --driver"),
        ({"strata": "sex"}, "no factor 'sex'"),
    ],
)
def test_bad_planning_input_names_the_remedy(sites, options, message):
    with pytest.raises(longcast.InputError, match=message):
        longcast.forecast(sites, model=Ten(), **options)


@pytest.mark.parametrize(("target", "message"), [("pasc_encounters", "not newly affected"), ("n", "--label")])
def test_a_caseload_needs_a_target_that_counts_people(one, target, message):
    with pytest.raises(longcast.InputError, match=message):
        longcast.forecast(
            one.rename(columns={"long_covid": target}), target=target, affected=1, recovery_months=6
        )


def test_the_workbook_keeps_names_as_text_and_figures_as_numbers(tmp_path):
    names = ["=1+1", "007", "{=SUM(A1)}", "https://example.org"]
    shown = Table(["=A1", "Chance", "Count"], [[name, "−15%", "1,200"] for name in names])
    table = pd.DataFrame({"location": names, "day": pd.Timestamp("2023-01-31"), "n": [1.5, np.nan, 3, 4]})
    write_workbook(
        Report("", "=2+2", [Section("", [shown])]), None, {"forecast_x": table}, tmp_path / "a.xlsx"
    )
    book = CalamineWorkbook.from_path(tmp_path / "a.xlsx")
    assert [
        row[:3] for row in book.get_sheet_by_name("Report", load_merged_cells=False).to_python()[-4:]
    ] == [[name, -0.15, 1200] for name in names]
    read = pd.read_excel(tmp_path / "a.xlsx", "X", engine="calamine", dtype={"location": str})
    pd.testing.assert_frame_equal(read, table, check_dtype=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        sheets = b"".join(archive.read(name) for name in archive.namelist() if "worksheets" in name)
    assert b"<f" not in sheets
    assert b"hyperlink" not in sheets


def test_a_later_forecast_clears_the_earlier_ones_files_and_no_others(cli, sites, tmp_path, no_charts):
    sites.to_csv(tmp_path / "counts.csv", index=False)
    HIERARCHY.replace("East", "=<b>East").to_csv(tmp_path / "forecast_mine.csv", index=False)
    options = [
        "--slots",
        6000,
        "--affected",
        10,
        "--recovery-months",
        6,
        "--wave",
        "last-winter",
        "--figures",
    ]
    command = ["forecast", tmp_path / "counts.csv", "--out", tmp_path]
    done = cli(*command, *options, "--hierarchy", tmp_path / "forecast_mine.csv")
    assert done.status == 0
    assert "expected to be waiting at the end of June 2023" in done.out
    assert next(tmp_path.glob("figures/*.png")).read_bytes().startswith(b"\x89PNG")
    assert "=&lt;b&gt;East" in (tmp_path / "report.html").read_text()
    assert "'=<b>East" in (tmp_path / "forecast_regions.csv").read_text()
    sheets = pd.read_excel(tmp_path / "forecast.xlsx", None, engine="calamine")
    assert {"Regions", "Periods", "Capacity", "Services", "Caseload", "Scenarios"} < set(sheets)
    written = pd.read_csv(tmp_path / "forecast_capacity.csv", parse_dates=["target_end_date"])
    pd.testing.assert_frame_equal(sheets["Capacity"], written, check_dtype=False)

    assert cli(*command, "--model", "flat").status == 0
    left = {path.name for path in tmp_path.rglob("forecast_*")}
    assert left == {"forecast_mine.csv", "forecast_periods.csv", "forecast_tidy.csv"}


def test_remarks_are_no_level_and_skipped_rows_are_named(sites, tmp_path, no_charts):
    HIERARCHY.assign(Remarks=["ask first", "", "ask first"]).to_csv(tmp_path / "regions.csv", index=False)
    (tmp_path / "slots.csv").write_text(SLOTS.to_csv(index=False) + "# Site 4,50,0\n")
    result = longcast.forecast(
        sites, model=Ten(), hierarchy=tmp_path / "regions.csv", capacity=tmp_path / "slots.csv"
    )
    assert set(result.regions["location"]) == {"East", "West", "N"}
    notes = " ".join(result.notes)
    assert "column 'Remarks' is taken for remarks" in notes and "slots.csv: skipped row 5" in notes
