import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from longcast._core.errors import InputError
from longcast._individual.study import Readings, Study
from longcast._individual.triage.cases import load_cases
from longcast._individual.triage.days import devices_of, nightly, reported_days
from longcast._individual.triage.features import NAMES, Deviations
from longcast._individual.triage.histories import histories
from longcast._individual.triage.selection import select, select_in, t_tests
from longcast._individual.triage.settings import GRID, FeatureWindow, TriageSettings

TEST_DAY = pd.Timestamp("2021-04-01")


def daily(person, days, rate=60.0, steps=8000.0):
    dates = TEST_DAY + pd.to_timedelta(list(days), "D")
    return pd.DataFrame({"person_id": person, "date": dates, "resting_hr": rate, "steps": steps})


def before_the_test(tables, people, **options):
    study, day = Study(tables), np.datetime64(TEST_DAY, "D")
    reported, dates = reported_days(study, day - 100, day + 100), np.full(len(people), day)
    return histories(study, reported, devices_of(study), pd.Index(people), dates, TriageSettings(**options))


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from([window for window in GRID if window.days > 1]))
def test_all_forty_features_match_a_plain_loop(seed, window):
    random = np.random.default_rng(seed)
    days = [day for day in range(-70, 5) if random.random() < 0.85 or day == -window.end]
    table = daily("a", days, random.normal(60, 4, len(days)), random.normal(9000, 2000, len(days)))
    found = Deviations(before_the_test({"daily": table}, ["a"]).values).features(window)[0]
    expected = {}
    for signal in ("resting_hr", "steps"):
        values = pd.Series(table[signal].to_numpy(), days)
        base, recent = values.loc[-60:-22], values.loc[-window.end - window.days + 1 : -window.end]
        delta = recent - base.median()
        for name, deviation in {
            "delta": delta,
            "normalized": delta / base.median(),
            "standardized": delta / stats.iqr(base),
            "z_score": (recent - base.mean()) / base.std(),
        }.items():
            summaries = {**deviation.agg(["mean", "median", "max", "min"]), "range": np.ptp(deviation)}
            expected |= {f"{signal}_{name}_{summary}": value for summary, value in summaries.items()}
    assert len(expected) == 40
    assert dict(zip(NAMES, found, strict=True)) == pytest.approx(expected)


def test_half_of_each_period_is_enough_and_a_day_needs_both_signals():
    baseline, recent = range(-60, -40), range(-11, 0)
    tables = [
        daily("enough", [*baseline, *recent]),
        daily("baseline", [-61, *baseline[1:], -21, *recent]),
        daily("recent", [*baseline, -22, *recent[1:], 0]),
        daily("window", [*baseline, *range(-21, -5)]),
        daily("no steps", range(-60, 0), steps=np.nan),
        daily("zero rate", range(-60, 0), rate=0),
    ]
    people, tables = [table["person_id"][0] for table in tables], {"daily": pd.concat(tables)}
    reasons = before_the_test(tables, [*people, "absent"]).reasons("all")
    assert reasons[0] == ""
    for reason, words in zip(
        reasons[1:], ["baseline", "last 21", "summarise", *["no usable day"] * 3], strict=True
    ):
        assert words in reason
    assert before_the_test(tables, ["no steps"], signals="heart-rate").reasons("all")[0] == ""


def test_a_repeated_day_is_read_once_and_a_conflicting_one_refused():
    table = daily("a", range(-60, 0), rate=np.arange(60) + 40)
    twice = before_the_test({"daily": pd.concat([table, table[::-1]])}, ["a"])
    assert list(twice.values[0, 0]) == list(table["resting_hr"])
    with pytest.raises(InputError, match="rows 60 and 61 are one person's day"):
        before_the_test({"daily": pd.concat([table, daily("a", [-1])])}, ["a"])


def readings(**by_clock):
    times = [f"2021-01-01T{clock[1:].replace('_', ':')}" for clock in by_clock]
    return Readings.ordered(np.array(times, "datetime64[ms]"), np.array(list(by_clock.values()), float))


def test_resting_rate_is_the_mean_of_step_free_readings_before_seven():
    heart = readings(
        t00_00_00=50, t03_00_59=120, t03_01_00=60, t04_00_00=0, t06_59_59=70, t07_00_00=99, t23_59_59=99
    )
    steps = readings(t03_00_00=12, t03_01_00=0, t15_00_00=100)
    assert nightly(heart, steps, 3)[1].tolist() == [[60, 112]]
    twice = Readings.ordered(np.tile(heart.times, 2), np.tile(heart.values, 2))
    assert len(nightly(twice, steps, 4)[0]) == 0


@pytest.mark.parametrize(("seconds", "fitbit", "garmin"), [(1, 2630, 1389), (60, 219, 347)])
def test_each_device_has_its_minimum_and_daily_values_stand_in(seconds, fitbit, garmin):
    nights = {
        "fitbit": fitbit,
        "Fitbit Charge": fitbit - 1,
        "Garmin": garmin,
        "garmin 2": garmin - 1,
        "Apple Watch": 19,
        "apple": 18,
    }
    days = TEST_DAY + pd.to_timedelta([*range(-60, -40), *range(-11, 0)], "D")
    heart = [
        pd.DataFrame(
            {
                "person_id": name,
                "time": np.add.outer(days.values, np.arange(count) * seconds * 10**9).ravel(),
                "bpm": 55,
            }
        )
        for name, count in nights.items()
    ]
    tables = {
        "participants": pd.DataFrame({"person_id": list(nights), "device": list(nights)}),
        "heart_rate": pd.concat(heart),
        "steps": pd.concat(
            pd.DataFrame({"person_id": name, "time": days + pd.Timedelta("12h"), "steps": 9})
            for name in nights
        ),
        "daily": pd.concat([daily("fitbit", range(-60, 0)), daily("Fitbit Charge", range(-60, 0))]),
    }
    found = before_the_test(tables, list(nights))
    assert list(np.flatnonzero(found.reasons("all") == "")) == [0, 1, 2, 4]
    assert list(np.flatnonzero(found.reasons("high-frequency") == "")) == [0, 2, 4]
    assert list(np.flatnonzero(found.reasons("fitbit") == "")) == [0]
    assert "--min-readings" in found.reasons("all")[3]
    assert [set(rates[~np.isnan(rates)]) for rates in found.values[:2, 0]] == [{55}, {60}]
    assert before_the_test(tables, list(nights), min_readings=18).high_frequency.all()


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_t_tests_and_their_correction_match_scipy(seed):
    random = np.random.default_rng(seed)
    labels = np.arange(40) < 9
    values = random.normal(size=(40, 6)) + np.outer(labels, random.normal(size=6))
    values[3, 0], values[:, 5] = np.nan, 0.1
    theirs = stats.ttest_ind(values[labels, :5], values[~labels, :5], nan_policy="omit")
    ours = select_in(FeatureWindow(), values, labels, np.arange(6))
    assert ours.t[:5] == pytest.approx(theirs.statistic)
    assert ours.adjusted_p[:5] == pytest.approx(stats.false_discovery_control(theirs.pvalue))
    assert np.isnan(t_tests(values, labels)[1][5])


def test_the_search_finds_the_days_on_which_positives_differ():
    labels, values = np.arange(200) < 50, np.random.default_rng(0).normal(1000, 200, (200, 2, 60))
    values[labels, :, -9:-6] += 200
    features = {window: Deviations(values).features(window) for window in GRID}
    found = select(features, np.arange(200), labels, np.arange(40)).window
    assert found.end <= 7 and found.start >= 9


def test_a_no_is_no_symptom(study):
    symptoms = study["symptoms"][:4].assign(symptom=["cough", "cough", "cough (no)", "cough"])
    tables = {**study, "symptoms": symptoms.assign(present=["yes", "no", "yes", None])}
    found = load_cases(Study(tables), TriageSettings(), None).tests["symptoms"][:4]
    assert list(found) == ["symptomatic", "asymptomatic", "asymptomatic", "not asked"]


def test_groups_join_through_people_and_symptoms_count_through_the_test_day(study):
    tests = study["tests"].assign(Household=None)
    again = tests[:1].assign(test_date=tests["test_date"][0] - pd.Timedelta("1D"), Household="y")
    tests.loc[:2, "Household"] = ["x", "x", "y"]
    symptoms = study["symptoms"][:4].assign(symptom=["cough", "None", "cough", "cough"])
    symptoms["date"] += pd.to_timedelta([0, -21, -22, 1], "D")
    tables = {**study, "tests": pd.concat([tests, again]), "symptoms": symptoms}
    cases = load_cases(Study(tables), TriageSettings(), "household").tests
    assert list(cases["group"][:5] == cases["group"][0]) == [True] * 4 + [False]
    assert list(cases["symptoms"][1:5]) == ["symptomatic", "asymptomatic", "not asked", "not asked"]
