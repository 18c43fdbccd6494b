"""Rows are lost from whole records. What is left must be blank or nearly as it was."""

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._cohort.coverage import find_coverage
from longcast._cohort.feed import find_falls
from longcast._core.errors import InputError
from longcast._forecasting.inputs.surprise import find_surprises

DAYS = pd.date_range("2020-01-01", "2022-12-31")
AGE = np.arange(len(DAYS))[::-1]


def short_months(kept, seed=0):
    """Two sites with quiet weekends and a slow August, of which the first keeps only a share of its rows."""
    usual = np.where(DAYS.weekday < 5, 100, 5) * np.where(DAYS.month == 8, 0.75, 1)
    rows = np.random.default_rng(seed).poisson([usual * kept, usual])
    days = pd.Index(DAYS.to_numpy("datetime64[D]").astype(int), name="day")
    daily = pd.DataFrame(rows, pd.Index(["A", "B"], name="location"), days).stack()
    total = daily.groupby("day").sum()
    periods = pd.period_range(DAYS[0], DAYS[-1], freq="M")
    falls = find_falls(
        daily,
        periods,
        find_coverage(total, total, 0),
        [],
        lambda rows: find_surprises(rows, "month", tested=12).unsound,
    )
    falls = list(falls)
    assert {fall.location for fall in falls} <= {"A"}
    return sorted(
        {f"{day:%y-%m}" for fall in falls for day in DAYS[(fall.first <= days) & (days <= fall.last)]}
    )


@pytest.mark.parametrize(
    ("kept", "months"),
    [
        (np.interp(AGE, [0, 110], [0.6, 1]), ["22-10", "22-11", "22-12"]),
        (np.where(AGE < 31, 0.75, 1), ["22-12"]),
        (np.where(AGE < 214, 0.3, 1), [f"22-{month:02}" for month in range(6, 13)]),
        (np.where((DAYS >= "2022-04") & (DAYS < "2022-06"), 0.3, 1), ["22-04", "22-05"]),
        (np.interp(AGE, [0, len(AGE)], [0.5, 1]), []),
    ],
    ids=["late claims", "a thin last month", "lost since June", "lost and back", "a slow decline"],
)
def test_periods_that_lack_rows_are_found(kept, months):
    assert short_months(kept) == months


def test_a_whole_feed_raises_no_alarm():
    assert not any(short_months(1, seed) for seed in range(20))


def test_a_thinned_feed_leaves_blanks_in_the_written_counts(steady_records, tmp_path):
    rows = steady_records["diagnoses"]
    records = steady_records | {
        "diagnoses": rows[(rows["date"] < "2022-11-01") | (rows["person_id"] % 7 < 2)]
    }
    result = longcast.cohort(records, out=tmp_path)
    counts = pd.read_csv(tmp_path / "counts.csv")
    assert counts.query("date >= '2022-11'")["long_covid"].isna().all()
    assert counts.query("date < '2022-10'")["long_covid"].notna().all()
    assert result.delay.share == pytest.approx(0.2, abs=0.006)
    assert "fall far below" in result.notices.banners[0]
    assert longcast.cohort(records, trust_feed=True).counts["long_covid"].notna().all()


@pytest.mark.parametrize(
    "names", [str, lambda number: f"{number * 7919 % 20011:x}"], ids=["numbers", "unsorted"]
)
def test_a_table_that_is_cut_off_between_people_stops_the_run(steady_records, names):
    diagnoses = steady_records["diagnoses"].sort_values("person_id").query("person_id < 15_000")
    tables = steady_records | {"diagnoses": diagnoses}
    with pytest.raises(InputError, match=r"last 5,000 of the 20,000 people have none.*cut off"):
        longcast.cohort(
            {name: rows.assign(person_id=rows["person_id"].map(names)) for name, rows in tables.items()}
        )


def test_a_location_is_blank_until_its_diagnoses_begin(steady_records):
    diagnoses = steady_records["diagnoses"].query("date >= '2022-01-01' or person_id % 2 == 0")
    result = longcast.cohort(steady_records | {"diagnoses": diagnoses})
    assert (
        result.counts["long_covid"]
        .isna()
        .equals(result.counts.eval("location == 'A' and date < '2022-01-01'"))
    )
    assert result.delay.share == pytest.approx(0.2, abs=0.006)
