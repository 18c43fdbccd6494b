from datetime import date

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast.options.modelling import in_words
from longcast.simulation.counts import simulate_counts


@pytest.fixture(scope="module")
def current():
    """Counts that run to the end of last month."""
    counts = simulate_counts(seed=3)
    months = pd.period_range(end=pd.Period(date.today(), "M") - 1, periods=len(counts))
    return counts.assign(date=months.to_timestamp())


@pytest.fixture(autouse=True)
def no_track_record(monkeypatch):
    monkeypatch.setattr("longcast.pipeline.run.PastCheck.track_record", None)


def banners(counts, **options):
    return longcast.forecast(counts, model="flat", **options).report.banners


def test_sound_counts_get_no_banner_and_thin_ones_do(current):
    assert banners(current) == banners(current.tail(6)) == []
    assert "rests on only 3 months" in banners(current.tail(3))[0]
    assert "Every count of new diagnoses is 0" in banners(current.assign(long_covid=0))[0]


def test_a_forecast_that_has_passed_says_so_unless_that_was_asked_for(current):
    stopped = current.assign(long_covid=current["long_covid"].iloc[:-10])
    assert "Every month of this forecast has passed" in banners(stopped)[0]
    assert banners(stopped, horizon=12) == []
    assert banners(current, origin=current["date"].iloc[-11]) == []


def test_a_clean_run_has_no_notes(current):
    assert longcast.forecast(current, model="flat").notes == []
    assert longcast.forecast(current[["date", "long_covid"]], model="flat").notes == []


@pytest.mark.parametrize(
    ("name", "options", "january"),
    [
        ("Test positivity", {}, 8),
        ("cases_per_100k", {}, 8),
        ("Moderate cases", {}, 8 * 31),
        ("Test positivity", {"new_counts": "Test positivity"}, 8 * 31),
    ],
)
def test_a_driver_named_as_a_rate_is_averaged(name, options, january):
    days = pd.date_range("2022-01-01", "2022-12-31")
    counts = pd.DataFrame({"date": days, "long_covid": np.arange(365) % 4, name: 8})
    result = longcast.forecast(counts, driver=name, model="flat", **options)
    assert result.counts[name].iloc[0] == pytest.approx(january)
    assert result.run.task.archive.driver_counts_people == (january > 8)


def test_headers_read_as_words():
    assert in_words("New Long COVID Patients") == "new Long COVID patients"
    assert in_words("covid_admissions") == "COVID admissions"
    assert in_words("ICU_admissions") == "ICU admissions"
