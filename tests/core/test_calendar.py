from datetime import date, timedelta

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from longcast._core import calendar

days = st.dates(date(2000, 1, 1), date(2040, 1, 1))


def test_six_months_from_any_day_in_january_are_february_to_july():
    for day in range(1, 32):
        months = calendar.following(pd.Period(date(2020, 1, day), calendar.frequency("month")), 6)
        assert months.month.tolist() == [2, 3, 4, 5, 6, 7]


def test_a_week_may_straddle_the_new_year():
    weeks = {pd.Period(day, calendar.frequency("week")) for day in ("2020-12-28", "2021-01-02")}
    assert [calendar.last_day(week) for week in weeks] == [date(2021, 1, 2)]


@given(days, st.sampled_from(["month", "week"]), st.integers(0, 6))
def test_periods_tile_the_days(day, period, weekday):
    periods = pd.period_range(day, periods=5, freq=calendar.frequency(period, weekday))
    first, last = calendar.first_days(periods), calendar.last_days(periods)
    assert first[0].item() <= day <= last[0].item()
    assert (first[1:] - last[:-1] == np.timedelta64(1, "D")).all()
    ends = [end.item() for end in last]
    assert all(
        (end + timedelta(1)).day == 1 if period == "month" else end.weekday() == weekday for end in ends
    )


def test_spans_name_the_year_once_where_they_can():
    assert calendar.span_label(pd.Period("2022-07"), pd.Period("2022-12")) == "from July to December 2022"
    assert (
        calendar.span_label(pd.Period("2022-11"), pd.Period("2023-04")) == "from November 2022 to April 2023"
    )
