from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.counts.source_rows import source_rows, with_earlier_runs


def extracts(table, final, arrived, months=range(14, 25), seed=0):
    """Each month's extract, by its day. `arrived` is location × age: the share that has come in."""
    random, arrived = np.random.default_rng(seed), np.atleast_2d(arrived)
    steps = np.diff(arrived, prepend=0, append=1)
    seen = random.multinomial(final, steps[:, None]).cumsum(axis=2)
    found = {}
    for month in months:
        ages = np.minimum(np.arange(month)[::-1], arrived.shape[1])
        found[date(2021 + month // 12, month % 12 + 1, 5)] = table(seen[:, np.arange(month), ages])
    return found


def released(tables):
    return pd.concat([rows.assign(as_of=pd.Timestamp(day)) for day, rows in tables.items()])


def scheduled(task, tables):
    *earlier, today = tables
    rows = {day: source_rows(task(tables[day]).archive, day) for day in earlier}
    current = task(tables[today])
    return replace(current, archive=with_earlier_runs(current.archive, rows, today)), today


def test_lateness_is_learnt_by_location_and_pooled_where_thin(task, table):
    final = np.random.default_rng(0).poisson([[4000], [5000], [6000], [3000], [1]], (5, 24))
    arrived = [[0.5, 0.8], [0.9, 1], [0.7, 0.9], [0.7, 0.9], [0.7, 0.9]]
    shares = np.exp(-task(released(extracts(table, final, arrived))).counts().growth[:, -3:])
    np.testing.assert_allclose(shares[:4], [[1, *row[::-1]] for row in arrived[:4]], atol=0.03)
    np.testing.assert_allclose(shares[4], [1, 0.9, 0.7], atol=0.15)


def test_two_releases_are_enough(task, table):
    final = np.random.default_rng(0).poisson(50_000, (1, 24))
    growth = task(released(extracts(table, final, [0.5, 0.8], months=[23, 24]))).counts().growth
    assert np.exp(-growth[0, -3:]) == pytest.approx([1, 0.8, 0.5], abs=0.02)


def test_daily_rows_in_weekly_releases_complete_the_month(task, table):
    daily = np.random.default_rng(0).poisson(1000, 300)
    arrived = np.minimum(1, np.arange(300, 0, -1) / 20)
    tables = {
        pd.Timestamp("2021-01-01") + pd.Timedelta(days=days): table(
            (daily[:days] * arrived[-days:]).round(), freq="D"
        )
        for days in range(181, 280, 7)
    }
    history = task(released(tables)).panel().histories[0]
    assert history.target[-1] < 0.9 * daily[243:273].sum()
    assert history.completed[-1] == pytest.approx(daily[243:273].sum(), rel=0.02)


def test_a_restatement_is_no_late_report(task, table):
    values = np.random.default_rng(0).poisson(500, 24)
    tables = {date(2022, 12, 5): table(values[:23]), date(2023, 1, 5): table((values * 1.3).round())}
    assert not task(released(tables)).counts().growth.any()


def test_the_nowcast_holds_the_final_counts_and_backtests_skip_them(table):
    random = np.random.default_rng(1)
    final = random.poisson(random.uniform(20, 400, (100, 1)), (100, 24))
    rows = released(extracts(table, final, [[0.6, 0.9]] * 100))
    run = longcast.forecast(rows, model="flat", as_of="2023-01-10").run
    last = run.nowcast[run.nowcast["target_end_date"] == "2022-12-31"]
    truth = np.append(final[:, -1], final[:, -1].sum())
    assert 0.85 <= ((last["lower_90"] <= truth) & (truth <= last["upper_90"])).mean() <= 0.98
    assert last[["reported", "median"]].iloc[-1].tolist() == pytest.approx(
        [0.6 * truth[-1], truth[-1]], rel=0.02
    )
    assert np.isnan(run.task.outcomes(run.panel.counts)).mean(axis=0)[-3:].tolist() == [0, 1, 1]
    assert not run.panel.notices.banners


def test_earlier_runs_are_releases_on_the_day_of_the_run_alone(task, table):
    final = np.random.default_rng(0).poisson(3000, (1, 24))
    current, today = scheduled(task, extracts(table, final, [0.65], months=range(20, 25)))
    assert current.panel(as_of=today).histories[0].completed[-1] == pytest.approx(final[0, -1], rel=0.05)
    assert current.panel(pd.Period("2022-11")).histories[0].growth is None


def test_a_row_unchanged_since_mid_month_is_partial(task, table):
    rows = table([*np.random.default_rng(0).poisson(300, 23), 145])
    current, today = scheduled(task, {date(2022, 12, 15): rows, date(2023, 1, 3): rows})
    panel = current.panel(as_of=today)
    assert panel.histories[0].partial.value == pytest.approx(145 / 15 * 31)
    assert "have not changed since 15 December 2022" in panel.notices.banners[0]


@pytest.mark.parametrize(("level", "last"), [(300, 290), (4, 2)])
def test_an_unchanged_row_that_looks_whole_or_is_small_is_whole(task, table, level, last):
    rows = table([*np.random.default_rng(0).poisson(level, 23), last])
    current, today = scheduled(task, {date(2022, 12, 15): rows, date(2023, 1, 3): rows})
    assert current.panel(as_of=today).histories[0].target[-1] == last
