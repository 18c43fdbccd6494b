"""Tables that were made to be looked at, with their own workings, marks and labels."""

import numpy as np
import pandas as pd
import pytest

from longcast._core.counts import read_counts
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions

MONTHS = pd.date_range("2023-01-01", periods=24, freq="MS", name="Month")
RANDOM = np.random.default_rng(5)
WIDE = pd.DataFrame(RANDOM.poisson([70, 25, 40], (24, 3)), MONTHS, ["Elm", "Oak", "Yew"])
TOTAL = WIDE.sum(axis=1)
WORKINGS = {
    "YTD total": TOTAL.groupby(MONTHS.year).cumsum(),
    "3-month average": TOTAL.rolling(3).mean(),
    "Target": 150,
    "% change": TOTAL.pct_change().map("{:.0%}".format),
}


@pytest.fixture
def read(tmp_path):
    def run(table, **options):
        table.to_csv(path := tmp_path / "counts.csv")
        counts = read_counts([path], CountsOptions(**options)).at()
        values = counts.series[options.get("target", "long_covid")]
        return pd.DataFrame(values.T, counts.periods, counts.locations)

    return run


@pytest.mark.parametrize("name", WORKINGS)
def test_a_wide_tables_workings_are_no_locations(read, name):
    table = WIDE.assign(**{"Total referrals": TOTAL, name: WORKINGS[name]})
    assert np.array_equal(read(table), WIDE)
    assert np.array_equal(read(table.T.rename_axis("Clinic")), WIDE)


def test_a_location_with_such_a_name_can_be_kept(read):
    assert list(read(WIDE.rename(columns={"Yew": "Target"}).T, keep=["Target"])) == ["Elm", "Oak", "Target"]


def test_a_driver_may_stand_beside_a_column_per_location(read):
    assert np.array_equal(read(WIDE.assign(Total=TOTAL, covid_cases=RANDOM.poisson(900, 24))), WIDE)


@pytest.mark.parametrize(("mark", "first"), [("w/e", "2024-01-05"), ("Week commencing", "2024-01-11")])
def test_a_label_may_say_what_its_weeks_date_means(read, mark, first):
    weeks = WIDE.set_axis(pd.date_range("2024-01-11", periods=24, freq="7D").strftime(f"{mark} %d/%m/%Y"))
    for table in (weeks.T, weeks["Elm"].rename("long_covid").rename_axis("Period")):
        counts = read(table, period="week")
        assert counts.index[0].start_time == pd.Timestamp(first)
        assert counts.iloc[:, 0].tolist() == WIDE["Elm"].tolist()


def test_a_small_payers_blanks_are_zeros_in_a_table_without_any(read):
    small = pd.Series(RANDOM.poisson(1, 24), MONTHS)
    rows = pd.concat({"Medicaid": TOTAL, "Self-pay": small.mask(small == 0)}, names=["Payer"])
    assert read(rows.rename("long_covid"), sum=True)["all"].tolist() == (TOTAL + small).tolist()


def test_the_year_to_date_is_known_by_name(read):
    counts = read(TOTAL[:7].cumsum().rename("Referrals YTD"), target="Referrals YTD")
    assert counts["all"].tolist()[-6:] == TOTAL[1:7].tolist()


def test_sums_over_longer_windows_stop_the_run(read):
    with pytest.raises(InputError, match="rolling"):
        read(TOTAL.rolling(3).sum().rename("Rolling 3 months"), target="Rolling 3 months")
    days = pd.Series(RANDOM.poisson(20, 400), pd.date_range("2024-01-01", periods=400, name="date"))
    with pytest.raises(InputError, match="28 days"):
        read(days.rolling(28).sum().rename("long_covid"))


def test_a_row_of_nines_far_above_the_counts_is_a_mark(read):
    marked = TOTAL.mask(MONTHS[5] == MONTHS, 9999).rename("long_covid")
    with pytest.raises(InputError, match="--missing 9999"):
        read(marked)
    assert read(marked.where(marked == 9999, marked * 70))["all"].iloc[5] == 9999


def test_midnights_in_utc_show_by_summer_time_where_the_zone_is_lost(read):
    moved = MONTHS.tz_localize("Europe/Berlin").tz_convert(None)
    assert read(TOTAL.set_axis(moved).rename("long_covid")).index[-1] == pd.Period("2024-12")
    evenings = MONTHS + pd.offsets.MonthEnd() + pd.Timedelta(hours=23)
    assert read(TOTAL.set_axis(evenings).rename("long_covid")).index[-1] == pd.Period("2024-12")


def test_headings_and_lines_of_workings_are_skipped_among_places_and_dates(read):
    across = WIDE.T.reindex(["North", "Elm", "Oak", "South", "Yew"]).rename_axis("Clinic")
    assert np.array_equal(read(across), WIDE)
    table = WIDE.assign(Total=TOTAL, Quarter=MONTHS.quarter).set_axis(MONTHS.strftime("%b %Y"))
    table.loc["Total 2024"] = table.loc["YTD"] = table[12:].sum()
    assert np.array_equal(read(table), WIDE)


def test_a_misspelt_month_across_the_top_stops_the_run(read):
    table = WIDE.set_axis(MONTHS.strftime("%b-%y")).T.rename_axis("Clinic")
    assert np.array_equal(read(table.assign(**{"YTD-24": 900})), WIDE)
    with pytest.raises(InputError, match="Jull-24"):
        read(table.rename(columns={"Jul-24": "Jull-24"}))
