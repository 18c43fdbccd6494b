from datetime import date

import pandas as pd
import pytest

import longcast
from longcast._core.delay import published_delay, read_delay
from longcast.api import demo
from longcast.simulation.population import simulate_population
from longcast.simulation.system import present_era, simulate_system


@pytest.fixture(scope="module")
def infections():
    return simulate_population(100_000, seed=1, locations=3).infections


def test_the_population_has_the_papers_shares_and_delay(infections):
    assert infections["long_covid"].mean() == pytest.approx(0.22, abs=0.005)
    for factor, published in published_delay().strata.items():
        risks = infections.groupby(factor)["true_risk"].mean().rename({False: "no", True: "yes"})
        assert risks.to_dict() == pytest.approx(dict(published), rel=0.06)
    days = (infections["diagnosis_date"] - infections["date"]).dt.days
    assert (days.min(), days.max()) == (28, 364)
    assert days.mean() / 30.44 == pytest.approx(5, abs=0.2)
    assert infections["date"].dt.to_period("M").mode()[0] == pd.Period("2022-01")


def test_reinfections_come_late_and_nobody_is_a_case_twice(infections):
    people = infections.groupby("person_id")
    assert people["long_covid"].sum().max() == 1
    assert people["date"].diff().min().days > 90
    late = infections.groupby(infections["date"] >= "2022-07-01")["reinfection"].mean()
    assert late.tolist() == pytest.approx([0.055, 0.192], abs=0.025)


def test_a_variant_changes_the_risk_from_its_day_on():
    usual, changed = (
        simulate_population(2_000, seed=1, variant_from=day, variant_risk=0.25).infections.query(
            "~reinfection"
        )
        for day in (None, date(2022, 1, 1))
    )
    ratios = (changed["true_risk"] / usual["true_risk"]).groupby(usual["date"] >= "2022-01-01").mean()
    assert ratios.tolist() == pytest.approx([1, 0.25])


def test_the_command_writes_what_the_function_returns(cli, tmp_path):
    sizes = ["--people", 300, "--wearers", 2, "--tested", 0, "--followed", 5]
    assert cli("simulate", "--out", tmp_path, *sizes, "--format", "csv", "--seed", 7).status == 0
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["records", "severity", "study", "truth"]
    same, other = (
        longcast.simulate(people=300, wearers=0, tested=0, followed=0, seed=seed) for seed in (7, 8)
    )
    written = pd.read_csv(tmp_path / "records/diagnoses.csv", parse_dates=["date"]).to_numpy().tolist()
    assert written == same.records["diagnoses"].to_numpy().tolist()
    assert not same.truth.equals(other.truth)
    assert read_delay(tmp_path / "truth/delay.json") == same.delay


def test_real_records_are_never_replaced(cli, tmp_path):
    (tmp_path / "records").mkdir()
    (tmp_path / "records/people.parquet").write_text("precious")
    finished = cli("simulate", "--out", tmp_path, "--people", 10, "--wearers", 0)
    assert finished.status == 2 and "no simulation wrote" in finished.err
    assert (tmp_path / "records/people.parquet").read_text() == "precious"


@pytest.mark.parametrize("option", [("--people", 0), ("--people", 10**9), ("--through", "2031-01-01")])
def test_impossible_sizes_are_refused(cli, tmp_path, option):
    finished = cli("simulate", "--out", tmp_path, *option)
    assert finished.status == 2 and option[0] in finished.err


@pytest.mark.parametrize("today", [date(2027, 1, 1), date(2028, 3, 31), date(2031, 8, 15)])
def test_a_system_of_today_ends_last_month_and_counts_its_own_people(today):
    population = simulate_population(3000, seed=1, locations=2, era=present_era(today, 2, seed=1))
    counts = simulate_system(population, seed=1)["counts"]
    last_month = pd.Period(today, "M") - 1
    assert counts["date"].max() == last_month.start_time
    diagnosed = population.infections["diagnosis_date"].between(counts["date"].min(), last_month.end_time)
    assert counts["long_covid"].sum() == diagnosed.sum()
    assert counts.groupby(counts["date"].dt.month)["admissions"].sum().idxmax() in (12, 1, 2)


def test_the_demo_plans_for_a_system_of_today(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(demo, "INFECTIONS", 20_000)
    monkeypatch.setattr(demo, "WEARERS", 140)
    done = cli("demo", "--out", tmp_path)
    assert done.status == 0 and "simulated" in done.out and str(tmp_path / "report.html") in done.out
    tidy = pd.read_csv(tmp_path / "forecast_tidy.csv", parse_dates=["date"])
    assert tidy.dropna(subset="expected")["date"].min() == pd.Period(date.today(), "M").start_time
    assert pd.read_csv(tmp_path / "forecast_services.csv")["at_risk"].any()
    assert "risk.csv" in (tmp_path / "run.json").read_text()


def test_the_demo_never_replaces_real_results(cli, tmp_path):
    (tmp_path / "counts.csv").write_text("real")
    assert cli("demo", "--out", tmp_path).status == 2
    assert (tmp_path / "counts.csv").read_text() == "real"
