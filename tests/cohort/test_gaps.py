"""Rows are cut from whole records. What is left must be blank or as it was."""

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._cohort.gaps import find_gaps


@pytest.fixture(scope="module")
def whole(steady_records):
    return longcast.cohort(steady_records)


@pytest.mark.parametrize(
    ("table", "first", "last", "sites", "months"),
    [
        ("diagnoses", "2022-03-01", "2022-04-30", "AB", ["2022-03", "2022-04"]),
        ("diagnoses", "2022-10-01", "2022-12-31", "A", ["2022-10", "2022-11", "2022-12"]),
        ("infections", "2022-12-16", "2022-12-31", "AB", ["2022-12"]),
    ],
)
def test_a_gap_is_blank_and_does_not_bias_the_share(steady_records, whole, table, first, last, sites, months):
    rows = steady_records[table]
    lost = rows["date"].between(first, last) & ((rows["person_id"] % 2 == 1) | (sites == "AB"))
    result = longcast.cohort(steady_records | {table: rows[~lost]})
    counts, expected = result.counts, whole.counts[["covid_cases", "long_covid"]].copy()
    inside = counts["date"].isin(pd.to_datetime(months)) & counts["location"].isin(list(sites))
    column = "long_covid" if table == "diagnoses" else "covid_cases"
    expected[column] = expected[column].mask(inside)
    pd.testing.assert_frame_equal(counts[expected.columns], expected)
    assert result.delay.share == pytest.approx(0.2, abs=0.006)
    assert any(f"The {table} break off" in banner for banner in result.report.banners)
    assert not whole.report.banners


def test_the_look_back_begins_after_a_gap(steady_records):
    diagnoses = steady_records["diagnoses"].query("not '2021-05-01' <= date <= '2021-06-30'")
    counts = longcast.cohort(steady_records | {"diagnoses": diagnoses}).counts
    short = steady_records["infections"]["date"].between("2021-05-01", "2022-06-30")
    assert counts["short_lookback_infections"].sum() == short.sum()


def gaps_in(infections=(30,) * 400, diagnoses=(30,) * 400):
    daily = [pd.concat({"": pd.Series(rows)}, names=["location", "day"]) for rows in (infections, diagnoses)]
    gaps = find_gaps(*(rows[rows > 0] for rows in daily), 399, 399)
    return [(gap.table, gap.first, gap.last) for gap in gaps]


def test_a_stray_row_does_not_close_a_gap():
    assert gaps_in(diagnoses=[30] * 100 + [0] * 9 + [1] + [0] * 50 + [30] * 240) == [("diagnoses", 100, 159)]


@pytest.mark.parametrize(
    "rows",
    [
        {"infections": np.random.default_rng(0).poisson(30 * np.minimum(1, 0.93 ** np.arange(-200, 200)))},
        {"infections": [100] * 200 + [5] * 200},
        {"infections": [30] * 200 + [0] * 200},
        {"diagnoses": [30] * 200 + [0] * 10 + [30] * 190},
        {"diagnoses": [30, 30, 30, 30, 30, 0, 0] * 57},
        {"diagnoses": ([900] + [0] * 14) * 27},
    ],
    ids=["fade", "less testing", "closed intake", "holiday", "weekends", "batches"],
)
def test_an_ordinary_silence_is_no_gap(rows):
    assert gaps_in(**rows) == []
