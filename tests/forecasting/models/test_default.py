from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.delay import published_delay
from longcast.simulation.counts import simulate_counts


def six_month_total(counts, **options):
    table = longcast.forecast(counts, **options).table
    return table.query("target == 'total' and horizon == 6").set_index("location")


@pytest.mark.parametrize("model", ["convolution", "default"])
def test_the_simulated_delay_and_share_are_recovered(model):
    explanation = longcast.forecast(simulate_counts(drift=0.005, seed=5), model=model).run.explanation
    assert explanation.driver_matters
    assert explanation.elasticity > 0.95
    assert explanation.delay_weights[:13] == pytest.approx(published_delay().weights("month"), abs=0.01)
    assert explanation.fitted[-1] / explanation.exposure[-1] == pytest.approx(0.22, rel=0.08)


def test_a_short_delay_is_found_too():
    counts = simulate_counts(seed=6)
    counts["long_covid"] = np.random.default_rng(0).poisson(0.05 * counts["covid_cases"].rolling(2, 1).mean())
    assert longcast.forecast(counts).run.explanation.delay_days[1] == pytest.approx(15, abs=5)


def test_a_users_delay_is_the_prior_while_data_are_few():
    counts = simulate_counts(seed=5)
    counts.loc[:33, "long_covid"] = np.nan
    delay = replace(published_delay(), scale=3.0)
    days = longcast.forecast(counts, delay=delay, model="convolution").run.explanation.delay_days[1]
    assert days == pytest.approx(delay.weights("month") @ np.arange(13) * 30.44, rel=0.25)


def test_a_dip_each_july_is_forecast_again():
    dates = pd.date_range("2020-01-01", "2023-03-01", freq="MS")
    visits = np.random.default_rng(1).poisson(np.where(dates.month == 7, 400, 900))
    medians = longcast.forecast(pd.DataFrame({"date": dates, "long_covid": visits})).paths().median()
    assert medians["2023-07"] < 0.65 * medians["2023-06"]


def monthly(values):
    return pd.DataFrame(
        {"date": pd.date_range("2020-01-01", periods=len(values), freq="MS"), "long_covid": values}
    )


def test_a_steady_rise_goes_on():
    means = 100 + 20 * np.arange(36)
    counts = monthly(np.random.default_rng(2).poisson(means[:30]))
    assert six_month_total(counts)["median"].item() == pytest.approx(means[30:].sum(), rel=0.06)


def test_one_backlog_long_ago_does_not_widen_the_ranges():
    values = np.random.default_rng(3).poisson(50, 30)
    plain, spiked = (six_month_total(monthly(values + extra * (np.arange(30) == 20))) for extra in (0, 5000))
    assert spiked["upper_90"].item() == pytest.approx(plain["upper_90"].item(), rel=0.05)


def test_ranges_hold_the_truth_about_nine_times_in_ten():
    inside = []
    for seed in range(500, 530):
        counts = simulate_counts(6, 36, monthly_cases=1000, seed=seed)
        truth = counts[counts["date"] > "2022-06-30"].groupby("location")["long_covid"].sum()
        totals = six_month_total(counts, origin="2022-06").drop("all")
        inside += truth.between(totals["lower_90"], totals["upper_90"]).tolist()
    assert 0.82 <= np.mean(inside) <= 0.97


def wearers(counts, halved_from, random):
    """A classifier that gives 0.35 to cases and 0.15 to others, on average."""
    infected = pd.Series(np.repeat(counts["date"].to_numpy(), 600))
    is_case = random.random(len(infected)) < np.where(infected >= halved_from, 0.12, 0.24)
    risk = np.clip(np.where(is_case, 0.35, 0.15) + random.normal(0, 0.05, len(infected)), 0, 1)
    dates = {"infection_date": infected, "available_date": infected + pd.Timedelta(days=28)}
    return pd.DataFrame(
        {"person_id": infected.index, "risk": risk, **dates, "mean_if_case": 0.35, "mean_if_not": 0.15}
    )


def with_variant(seed, months=36):
    """Counts in which risk halves from April 2022, and wearers who show it."""
    random, counts = np.random.default_rng(seed), simulate_counts(months=months, seed=seed + 6)
    at_risk = counts["covid_cases"] * np.where(counts["date"] >= "2022-04-01", 0.11, 0.22)
    due = np.convolve(at_risk, published_delay().weights("month"))[:months]
    counts["long_covid"] = np.where(counts.index < 12, np.nan, random.poisson(due))
    return counts, wearers(counts, "2022-04-01", random)


@pytest.fixture(scope="module")
def variant():
    return with_variant(2)


def test_risks_cut_the_score_by_three_tenths_after_a_new_variant():
    origins, scores = {"first_origin": "2022-04", "last_origin": "2022-09"}, []
    for seed in range(4):
        counts, risks = with_variant(seed, months=39)
        runs = (longcast.backtest(counts, risk=risk, jobs=1, **origins).scores for risk in (risks, None))
        scores.append(
            [run.query("model_id == 'default' and target == 'incident'")["wis"].item() for run in runs]
        )
    with_risks, without = np.sum(scores, axis=0)
    assert with_risks < 0.7 * without


def test_risks_that_are_not_yet_available_change_nothing(variant):
    counts, risks = variant
    later = risks.assign(risk=risks["risk"].where(risks["available_date"] <= "2022-06-30", 0.99))
    first, second = (six_month_total(counts, origin="2022-06", risk=risk) for risk in (risks, later))
    assert first.equals(second)


def test_only_changes_in_risk_matter(variant):
    counts, risks = variant
    steady = risks.assign(risk=np.random.default_rng(3).permutation(risks["risk"]))
    medians = [
        six_month_total(counts, origin="2022-06", risk=risk)["median"].item() for risk in (steady, None)
    ]
    assert medians[0] == pytest.approx(medians[1], rel=0.04)


def test_no_wearer_appears_in_the_outputs(variant, tmp_path):
    counts, risks = variant
    longcast.forecast(
        counts,
        risk=risks.assign(person_id="patient-" + risks["person_id"].astype(str), simulated=True),
        out=tmp_path,
    )
    assert "come from simulated people" in (tmp_path / "report.html").read_text()
    assert "Risk from wearables" in (tmp_path / "report.html").read_text()
    assert not any(b"patient-" in path.read_bytes() for path in tmp_path.rglob("*.*"))


def test_growth_on_a_short_history_goes_on():
    means = 80 * 1.08 ** np.arange(19)
    totals = six_month_total(monthly(np.random.default_rng(4).poisson(means[:13])), new_counts="long_covid")
    assert totals["median"].item() == pytest.approx(means[13:].sum(), rel=0.2)
    assert totals["upper_90"].item() > means[13:].sum()


@pytest.mark.parametrize("week", [14, 47, 51])
def test_a_holiday_week_seen_twice_is_forecast_again(week):
    dates = pd.date_range("2022-01-08", periods=104 + week - 2, freq="W-SAT")
    visits = np.random.default_rng(week).poisson(np.where(np.arange(len(dates)) % 52 == week, 300, 800))
    paths = longcast.forecast(pd.DataFrame({"date": dates, "long_covid": visits}), period="week").paths()
    assert paths.iloc[:, 2].median() < 560
    assert paths.iloc[:, 5].median() == pytest.approx(800, rel=0.08)


def test_zeros_before_opening_are_as_blanks():
    opened = [6, 9, 15, 22, 20, 27, 25, 31]
    zeros, blanks = (six_month_total(monthly([start] * 20 + opened)) for start in (0, np.nan))
    assert zeros["median"].item() == pytest.approx(blanks["median"].item(), rel=0.02)


@pytest.mark.parametrize("unit", [0.01, 1, 1000])
def test_a_rate_has_no_noise_from_chance_whatever_its_unit(unit):
    rates = unit * np.random.default_rng(5).normal(4, 0.1, 24)
    paths = longcast.forecast(monthly(rates), rate="long_covid").paths().iloc[:, 0] / unit
    assert paths.quantile([0.05, 0.95]).tolist() == pytest.approx([3.8, 4.2], abs=0.15)


def test_a_useless_driver_gets_no_weight_wherever_it_stands():
    counts = simulate_counts(seed=5).assign(noise=simulate_counts(seed=6)["covid_cases"] / 7)
    both = longcast.forecast(counts, driver=["noise", "covid_cases"], rate="noise")
    assert both.run.explanation.driver == "covid_cases"
    assert both.run.explanation.drivers["noise"].weight < 0.1
    assert both.paths().median().tolist() == pytest.approx(
        longcast.forecast(counts).paths().median(), rel=0.02
    )


def test_paths_five_years_ahead_stay_in_reach_and_widen():
    counts = simulate_counts(seed=7)
    lower, middle, upper = (
        longcast.forecast(counts, horizon=60).paths().quantile([0.05, 0.5, 0.95]).to_numpy()
    )
    assert (np.abs(np.log(middle / counts["long_covid"].mean())) < 1).all()
    assert np.log(upper / lower)[[0, 5, 59]].tolist() == sorted(np.log(upper / lower)[[0, 5, 59]])


@pytest.mark.parametrize("model", ["convolution", "default"])
def test_a_clinic_that_fills_its_slots_is_forecast_narrowly(model):
    totals = six_month_total(monthly([120] * 30), model=model)
    assert totals[["lower_90", "median", "upper_90"]].to_numpy()[0] == pytest.approx([720] * 3, rel=0.2)
