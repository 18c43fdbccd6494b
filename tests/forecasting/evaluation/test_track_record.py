from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import longcast
from longcast._core.counts import read_counts
from longcast._core.delay import published_delay
from longcast._core.errors import FitError
from longcast._core.options import CountsOptions
from longcast._core.risk import Risk
from longcast._forecasting.evaluation.track_record import track_record
from longcast._forecasting.inputs.task import Task
from longcast._forecasting.model import Model
from longcast.models import MODELS


def counts(months=30, places=1, lead=0):
    random = np.random.default_rng(0)
    dates = pd.date_range("2021-01-01", periods=months + max(lead, 0), freq="MS")
    wave = 1 + 0.5 * np.sin(np.arange(len(dates)) / 2)
    rows = pd.DataFrame(
        {
            "date": np.tile(dates, places),
            "location": np.repeat([f"site {at}" for at in range(places)], len(dates)),
            "covid_cases": random.poisson(np.tile(5000 * wave, places)),
            "long_covid": random.poisson(np.tile(200 * wave, places)),
        }
    )
    rows["long_covid"] = rows["long_covid"].where(rows["date"] <= dates[months - 1])
    rows["covid_cases"] = rows["covid_cases"].where(rows["date"] <= dates[months - 1 + lead])
    return rows


def task_of(*tables, **options):
    return Task(read_counts(tables, CountsOptions()), **options)


@dataclass(frozen=True, kw_only=True)
class Spy(Model):
    name: str = "spy"
    seen: list = field(default_factory=list)

    def sample(self, history, random):
        self.seen.append(history)
        return np.full((history.draws, history.horizon), 200.0)


@pytest.mark.parametrize("lead", [-2, 0, 3])
def test_replays_have_the_live_lead_of_driver_over_target(lead):
    task, spy = task_of(counts(lead=lead)), Spy()
    record = track_record(task, task.panel(), spy)
    assert record.lead == lead
    assert {np.isfinite(seen.driver).sum() - len(seen.target) for seen in spy.seen} == {lead}


def test_nothing_after_the_live_as_of_date_is_used():
    rows = counts()
    changed = rows.copy()
    changed.loc[changed["date"] > "2022-12-31", ["covid_cases", "long_covid"]] *= 7
    first, second = (
        track_record(task, task.panel(pd.Period("2022-11"), date(2022, 12, 31)), MODELS["default"]())
        for task in (task_of(rows), task_of(changed))
    )
    np.testing.assert_array_equal(first.backtest.quantiles, second.backtest.quantiles)
    pd.testing.assert_frame_equal(first.scores, second.scores)
    assert first.scored.keys["target_end_date"].max() == pd.Timestamp("2022-11-30")


def test_a_leading_driver_does_not_bring_later_revisions_of_the_target():
    rows = counts(lead=3)
    target = rows.dropna()[["date", "long_covid"]]
    releases = []
    for day in target["date"] + pd.offsets.MonthEnd(0):
        release = target[target["date"] <= day].assign(as_of=day)
        releases.append(
            release.assign(long_covid=release["long_covid"].where(release["date"] < day.replace(day=1), 190))
        )
    task, spy = task_of(pd.concat(releases), rows[["date", "covid_cases"]]), Spy()
    track_record(task, task.panel(), spy)
    assert {seen.target[-1] for seen in spy.seen} == {190}


def test_risks_enter_only_once_they_were_available():
    rows = pd.DataFrame({"person_id": range(100), "infection_date": pd.Timestamp("2022-03-05"), "risk": 0.2})
    task, spy = (
        task_of(counts(lead=3), risk=Risk(rows.assign(available_date=pd.Timestamp("2023-01-15")))),
        Spy(),
    )
    track_record(task, task.panel(), spy)
    had_risk = {seen.start + len(seen.target) - 1: seen.risk is not None for seen in spy.seen}
    assert had_risk == {origin: origin >= pd.Period("2023-01") for origin in had_risk}
    assert len(set(had_risk.values())) == 2


def test_a_delay_fitted_on_later_records_is_left_out():
    task, spy = task_of(counts(), delay=replace(published_delay(), data_through=date(2023, 6, 30))), Spy()
    assert track_record(task, task.panel(), spy).without_delay
    assert {seen.delay for seen in spy.seen} == {None}


def test_many_locations_are_sampled_by_the_seed_and_slow_models_get_fewer():
    rows = counts(places=40)
    tasks = task_of(rows), task_of(rows[::-1]), task_of(rows, seed=1)
    first, reordered, reseeded = (track_record(task, task.panel(), Spy()) for task in tasks)
    assert first.backtest.outcomes.locations == reordered.backtest.outcomes.locations
    assert first.backtest.outcomes.locations != reseeded.backtest.outcomes.locations
    quick = track_record(tasks[0], tasks[0].panel(), MODELS["flat"]())
    assert (first.locations, len(first.backtest.origins)) == (2, 6)
    assert (quick.locations, len(quick.backtest.origins), quick.of_locations) == (12, 12, 40)


def test_a_short_history_has_no_record():
    task = task_of(counts(months=8))
    assert track_record(task, task.panel(), Spy()) is None


def test_both_methods_are_scored_on_the_same_forecasts():
    class Fussy(Spy):
        def sample(self, history, random):
            if len(history.target) < 22:
                raise FitError("too short")
            return super().sample(history, random)

    task = task_of(counts())
    record = track_record(task, task.panel(), Fussy())
    assert record.scores["n"].nunique() == 1
    assert len(record.backtest.own_failures) == 2


def test_the_table_and_the_report_admit_a_poor_record_with_figures_from_a_plain_sum():
    rows = counts()
    result = longcast.forecast(rows, model=Spy())
    truth, table = rows.set_index(rows["date"].dt.to_period("M"))["long_covid"], result.track_record
    origins = table["reference_date"].dt.to_period("M").unique()
    later = np.concatenate([truth[origin + 1 : origin + 6] for origin in origins])
    assert sorted(table.query("model_id == 'spy'")["wis"]) == pytest.approx(sorted(np.abs(200 - later)))
    assert f"{np.median(np.abs(200 / later - 1)):.0%}" in result.report.html()
    assert "missed more often than they should" in result.report.html()
