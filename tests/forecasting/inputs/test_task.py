from datetime import date

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._forecasting.inputs.partial import condition_on_partial

MONTHS = np.random.default_rng(0).poisson(100, 24)


def test_drivers_keep_their_order_and_can_be_chosen(task, table):
    rows = table(MONTHS, admissions=MONTHS[::-1] * 3, wastewater=MONTHS / 7)
    history = task(rows, driver=("wastewater", "admissions"), rate=("wastewater",)).panel().histories[0]
    assert list(history.drivers) == ["wastewater", "admissions"]
    assert history.driver is history.drivers["wastewater"]
    assert not history.driver_counts_people
    other = history.with_drivers(["admissions"])
    assert (other.driver[0], other.driver_counts_people) == (3 * MONTHS[-1], True)
    assert history.with_drivers([]).drivers == {}


def test_a_history_is_read_only_and_its_copy_is_its_own(task, table):
    history = task(table(MONTHS, covid_cases=MONTHS[::-1] * 9)).panel().histories[0]
    for values in (history.target, history.driver, history.covariates["covid_cases"]):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0
    history.copy().target[:] = 0
    assert history.target.tolist() == MONTHS.tolist()


def test_a_surge_in_an_unfinished_month_reaches_the_driver(task, table):
    weekly = np.append(np.random.default_rng(0).poisson(700, 105), [7000, 7000])
    admissions = table(weekly, "2021-01-02", "7D", "admissions")
    history = task(table(MONTHS), admissions, driver="admissions").panel(as_of=date(2023, 1, 20)).histories[0]
    assert history.driver[len(history.target)] == pytest.approx(31_000)


def test_a_partial_period_is_neither_a_value_nor_an_outcome(task, table):
    job = task(table(np.random.default_rng(0).poisson(10, 380), freq="D"))
    (history,) = job.panel().histories
    assert (len(history.target), history.partial.index) == (12, 12)
    assert np.isnan(job.outcomes(job.counts())[0, 12])
    assert job.panel(pd.Period("2021-12")).histories[0].partial is None


@pytest.mark.parametrize("level", [0.5, 30])
def test_a_partial_month_sharpens_the_paths_and_keeps_them_honest(task, table, level):
    random, places = np.random.default_rng(1), 300
    rates = level * random.lognormal(0, 0.25, (places, 1))
    days = np.hstack([random.poisson(level, (places, 59)), random.poisson(rates, (places, 31))])
    histories = task(table(days[:, :77], freq="D")).panel().histories
    prior = random.poisson(31 * level * random.lognormal(0, 0.25, (1000, 1)), (1000, 6)).astype(float)
    paths = np.array([condition_on_partial(prior, history, random)[:, 0] for history in histories])
    low, median, high = np.quantile(paths, [0.05, 0.5, 0.95], axis=1)
    truth = days[:, 59:].sum(axis=1)
    assert ((low <= truth) & (truth <= high)).mean() > 0.85
    assert np.abs(median - truth).mean() < 0.7 * np.abs(np.median(prior) - truth).mean()
    assert (paths.min(axis=1) >= days[:, 59:77].sum(axis=1)).all()


def test_a_surge_that_the_paths_rule_out_is_followed(task, table):
    random = np.random.default_rng(1)
    history = task(table(random.poisson([10] * 365 + [100] * 20), freq="D")).panel().histories[0]
    paths = condition_on_partial(random.poisson(310, (1000, 6)).astype(float), history, random)
    assert np.median(paths, axis=0) == pytest.approx([3100] * 6, rel=0.15)


def test_a_clinic_that_opens_after_the_origin_is_left_out_with_a_note(table):
    rows = table([MONTHS, MONTHS[::-1], np.append([np.nan] * 20, MONTHS[:4] + 7)])
    result = longcast.forecast(rows, model="flat", origin="2022-03")
    assert not result.problems
    assert "leaves out Clinic 002" in result.notes[0]
    assert result.run.later["Clinic 000"].tolist() == MONTHS[15:21].tolist()
