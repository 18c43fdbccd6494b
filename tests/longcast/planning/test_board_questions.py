"""Services at risk, waits, quarters, the tidy table and scenarios, against answers worked out by hand."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.delay import published_delay
from longcast.reports.forecast import capacity, scenarios, sums
from longcast.reports.page import Table
from longcast.simulation.counts import simulate_counts

REGIONS = pd.DataFrame({"location": ["A", "B", "C"], "region": ["East", "East", "West"]})
TOTAL = "target == 'total' and horizon == horizon.max()"


@dataclass(frozen=True, kw_only=True)
class Same(longcast.Model):
    name: str = "same"

    def sample(self, history, random):
        return np.full((history.draws, history.horizon), history.target[-1])


@dataclass(frozen=True, kw_only=True)
class Echo(longcast.Model):
    """Forecasts one of the drivers that it is given."""

    name: str = "echo"
    column: str = "covid_cases"

    def sample(self, history, random):
        return np.tile(np.nan_to_num(history.drivers[self.column][-history.horizon :]), (history.draws, 1))


def clinics(end="2022-12", months=36, **sizes):
    dates = pd.period_range(end=end, periods=months, freq="M").to_timestamp()
    return pd.concat(
        [pd.DataFrame({"date": dates, "location": name, "long_covid": size}) for name, size in sizes.items()],
        ignore_index=True,
    )


@pytest.fixture
def three():
    return clinics(A=100, B=40, C=27)


def test_room_in_one_clinic_does_not_hide_anothers_overflow():
    counts = simulate_counts(3)
    plain = longcast.forecast(counts)
    paths = {site: plain.paths(site) for site in ("Site 1", "Site 2", "Site 3")}
    levels = dict(zip(paths, (0.2, 0.9, 0.95), strict=True))
    slots = {site: np.ceil(paths[site].max(axis=1).quantile(level)) for site, level in levels.items()}
    result = longcast.forecast(
        counts,
        capacity=pd.DataFrame({"location": list(slots), "slots": list(slots.values())}),
        hierarchy=REGIONS.assign(location=list(slots)),
    )
    over = pd.DataFrame({site: (paths[site] > slots[site]).any(axis=1) for site in paths})
    last = result.capacity.groupby("location").last()
    assert last.loc[["all", "East"], "chance_over_slots_by_then"].tolist() == pytest.approx(
        [over.any(axis=1).mean(), over[["Site 1", "Site 2"]].any(axis=1).mean()]
    )
    assert last.loc[["all", "East", "West"], "services_at_risk"].tolist() == [1, 1, 0]
    first = result.services.iloc[0]
    assert (first.location, first.chance) == ("Site 1", over["Site 1"].mean())
    assert first.short_by == np.ceil(paths["Site 1"].max(axis=1).median() - slots["Site 1"])
    assert capacity.lines(result.run, result.plan)[0] == "1 of 3 services is likely to fall short: Site 1."
    expected = result.table.query("location == 'all' and target == 'incident'")["median"]
    assert result.capacity.query("location == 'all'")["demand_median"].tolist() == expected.tolist()


def test_the_wait_and_the_slots_staff_and_cost_for_each_aim(three):
    slots = REGIONS[["location"]].assign(
        slots=[80, 50, 0], waiting=[60, 0, 0], slots_per_staff=20, cost_per_slot=100
    )
    result = longcast.forecast(three, model=Same(), capacity=slots, longest_wait=2 * 30.4375 / 7)
    services = result.services.set_index("location")
    one = services.loc["A"]
    assert (one.waiting_end, one.wait_weeks) == pytest.approx((180, 180 / 80 * 30.4375 / 7), abs=1e-3)
    assert (one.slots_to_hold, one.slots_to_clear, one.slots_for_wait) == (100, 110, np.ceil(660 / 8))
    assert (one.extra_slots_to_clear, one.extra_staff_to_clear, one.extra_cost_to_clear) == (30, 1.5, 18_000)
    assert np.isnan(services.loc["C", "wait_weeks"]) and services.loc["B", "wait_weeks"] == 0
    tables = [block for block in capacity.section(result.run, result.plan).blocks if isinstance(block, Table)]
    assert tables[0].rows[0][-1] == "no end"
    assert tables[2].rows[0] == ["Hold the list steady", "47", "177", "2.4", "28,200"]


def test_quarters_and_fiscal_years_add_the_record_to_the_paths():
    counts = simulate_counts(2, months=35)
    result = longcast.forecast(counts, fiscal_year_start="April")
    table = result.periods
    assert list(table.columns) == list(result.table.columns)
    ends = table.query("location == 'all'")[["target", "target_end_date"]].astype(str).to_numpy().tolist()
    assert ends == [["quarter", "2022-12-31"], ["quarter", "2023-03-31"], ["fiscal_year", "2023-03-31"]]
    year = counts.query("date >= '2022-04'")["long_covid"].sum() + result.paths().iloc[:, :4].sum(axis=1)
    assert table.iloc[-1][["median", "lower_90", "upper_90"]].tolist() == pytest.approx(
        year.quantile([0.5, 0.05, 0.95])
    )
    assert sums.periods_section(result.run, result.plan).title.startswith("The fiscal year to March 2023")


def test_a_year_with_a_gap_or_past_the_horizon_has_no_total(three):
    short = longcast.forecast(three, model=Same())
    assert set(short.periods["target"]) == {"quarter"}
    assert "needs a horizon of 12 months" in sums.periods_section(short.run, short.plan).blocks[0].caption
    gap = three.assign(
        long_covid=three["long_covid"].mask((three["location"] == "B") & (three["date"] == "2022-08"))
    )
    years = longcast.forecast(gap, model=Same(), fiscal_year_start="April").periods.query(
        "target != 'quarter'"
    )
    assert dict(zip(years["location"], years["median"], strict=True)) == {"A": 1200, "C": 324}


def test_a_month_that_is_still_filling_in_is_estimated_and_not_added_as_it_stands():
    counts = clinics(A=[100] * 35 + [70], B=[40] * 35 + [30])
    table = longcast.forecast(counts, model=Same(), incomplete=1, fiscal_year_start="April").periods
    assert table.query("target == 'fiscal_year'")["median"].tolist() == [1200, 480, 1680]


def test_a_week_belongs_to_the_quarter_with_most_of_its_days():
    counts = pd.DataFrame(
        {"date": pd.date_range(end="2022-02-26", periods=60, freq="W-SAT"), "long_covid": 10}
    )
    table = longcast.forecast(counts, model=Same(), period="week").periods
    assert table[["target_end_date", "median"]].to_numpy().tolist() == [[pd.Timestamp("2022-04-02"), 130]]


def test_the_tidy_table_adds_up(three):
    slots = pd.DataFrame({"location": ["East", "C"], "slots": [70, 9]})
    tidy = longcast.forecast(three, model=Same(), hierarchy=REGIONS, capacity=slots).tidy
    assert " ".join(tidy) == "run_date location region date actual expected lower_90 upper_90 slots"
    assert not tidy.duplicated(["location", "date"]).any()
    assert tidy[["actual", "expected", "slots"]].sum().tolist() == [36 * 167, 6 * 167, 6 * 79]
    assert tidy.groupby("region")["expected"].sum().to_dict() == {"East": 840, "West": 162}


def test_small_counts_from_records_stay_out_of_the_tidy_table_and_the_quarters():
    def plan(november):
        counts = clinics(A=[14] * 34 + [november, 14], B=50).assign(from_records=1)
        return longcast.forecast(counts, model=Same(), fiscal_year_start="February").plan

    one, three = plan(1), plan(3)
    assert one.tidy["actual"].min() == 14
    assert one.periods.equals(three.periods) and len(one.periods)


def test_scenarios_without_a_driver_give_the_added_patients_by_clinic(three):
    slots = REGIONS[["location"]].assign(slots=[80, 30, 50])
    result = longcast.forecast(
        three, model=Same(), capacity=slots, demand_change=1.3, more_slots=15, more_slots_from="2023-03"
    )
    added = result.scenarios.query(f"scenario == 'Demand × 1.3' and {TOTAL}").set_index("location")["added"]
    assert added.to_dict() == pytest.approx({"A": 180, "B": 72, "C": 48.6, "all": 300.6}, abs=0.01)
    lists = result.scenario_waits.query("scenario == '15 more slots a month'").groupby("location").last()
    assert lists["added_seen"].to_dict() == pytest.approx({"A": 40, "B": 20, "C": 0, "all": 60})
    assert scenarios.section(result.run, result.plan).title == "“Demand × 1.3” would add 301 new diagnoses"
    named = longcast.forecast(three, model=Same(), capacity=slots, more_slots=15, more_slots_at="b")
    assert named.scenario_waits.groupby("location")["slots"].last().tolist() == [80, 45, 50, 175]


def test_the_worst_winter_is_put_at_todays_level_and_growth_is_no_winter():
    level = np.repeat([20.0, 400, 400, 400, 100], 12)  # each year starts in November
    level[36:39] = [600, 800, 700]
    result = longcast.forecast(
        clinics(end="2022-10", months=60, A=level), model=Same(), horizon=3, worst_winter=True
    )
    replay = result.scenarios.query("scenario != 'Main forecast' and target == 'incident'")["median"]
    assert replay.tolist() == pytest.approx([150, 200, 175])
    assert (
        "past winter"
        in longcast.forecast(clinics(months=8, A=9), model=Same(), worst_winter=True).problems[0]
    )


def test_a_winter_that_is_brought_forward_starts_with_its_worst_months():
    level = np.full(40, 100.0)  # from January 2019
    level[25:28] = [180, 200, 150]
    counts = clinics(end="2022-04", months=40, A=level)
    table = longcast.forecast(counts, model=Same(), horizon=3, worst_winter=True).scenarios
    assert table.query("scenario != 'Main forecast' and target == 'incident'")["added"].tolist() == [
        80,
        100,
        50,
    ]


def fewer_tests(wave):
    """Infections have a winter wave, which is `wave` times as high in 2021. From 2022, a twentieth are recorded."""
    dates = pd.date_range("2020-01", "2024-10", freq="MS")
    infections = np.where(dates.month.isin([12, 1]), 30_000, 10_000) * np.where(dates.year == 2021, wave, 1)
    due = np.convolve(np.append([10_000] * 24, infections), published_delay().weights("month"))[
        24 : 24 + len(dates)
    ]
    cases = infections / np.where(dates >= "2022-07", 20, 1)
    return pd.DataFrame({"date": dates, "covid_cases": cases, "long_covid": np.round(0.02 * due)})


def test_a_wave_from_the_years_of_mass_testing_is_rescaled_or_refused():
    table = longcast.forecast(fewer_tests(1), model=Echo(), wave="2020-11").scenarios
    replay = table.query("scenario != 'Main forecast' and target == 'incident'")["median"]
    assert replay.tolist() == pytest.approx([500, 1500, 1500, 500, 500, 500], rel=0.1)
    refused = longcast.forecast(fewer_tests(5), model=Echo(), wave="2020-11")
    assert "nothing shows that they were counted as they are now" in refused.problems[0]


def test_a_driver_that_a_scenario_omits_moves_in_proportion(three):
    counts = three.assign(admissions=three["long_covid"] * 2 + 1, wastewater=three["long_covid"] / 16)
    future = pd.DataFrame({"date": ["2023-01"], "admissions": [3 * 337]})
    result = longcast.forecast(
        counts, model=Echo(column="wastewater"), driver=["admissions", "wastewater"], scenarios=future
    )
    first = result.scenarios.query("scenario != 'Main forecast' and location == 'A'")["median"].iloc[0]
    assert first == pytest.approx(3 * 100 / 16)


def test_a_rate_gets_no_sums_and_no_waiting_list(three):
    options = {"model": Same(), "rate": "long_covid", "hierarchy": REGIONS}
    result = longcast.forecast(three, demand_change=2, **options)
    assert result.regions is None and result.plan.table("periods") is None
    assert set(result.scenarios["target"]) == {"incident"} and "all" not in set(result.scenarios["location"])
    assert scenarios.section(result.run, result.plan).blocks[0].rows[0] == ["A", "100", "200"]
    with pytest.raises(longcast.InputError, match="is a rate"):
        longcast.forecast(three, slots=5, **options)


def test_the_planners_tables_may_use_an_old_name_or_a_clinic_that_had_not_opened(three):
    late = three[(three["location"] != "C") | (three["date"] > "2022-08")]
    slots = pd.DataFrame({"clinic": ["Old A", "B", "West"], "slots": [80, 30, 50]})
    result = longcast.forecast(
        late.replace("A", "Old A"),
        model=Same(),
        origin="2022-06",
        rename="Old A=A",
        hierarchy=REGIONS.replace("A", "Old A"),
        capacity=slots,
    )
    assert not result.problems
    assert result.capacity.groupby("location")["slots"].last().to_dict() == {
        "A": 80,
        "B": 30,
        "East": 110,
        "all": 110,
    }


def test_regions_have_their_quarters_too():
    regions = REGIONS.replace({"West": "C"})
    table = longcast.forecast(
        clinics(end="2023-01", A=10, B=20, C=5), model=Same(), hierarchy=regions
    ).periods
    first = table[table["target_end_date"] == "2023-03-31"].set_index("location")["median"]
    assert first.to_dict() == {"A": 30, "B": 60, "C": 15, "East": 90, "C (region)": 15, "all": 105}
