"""Run the models at one origin, and hold their forecasts beside their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts import CASES
from longcast._core.errors import InputError
from longcast._forecasting.evaluation.track_record import TrackRecord, track_record
from longcast._forecasting.forecast import Failure, Forecast, run_model
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Explanation, Model
from longcast._forecasting.models.default.explanation import overall_explanation
from longcast.options.forecast import ForecastOptions
from longcast.options.modelling import in_words

NEARLY_WHOLE = 0.95


def _nearly_whole(by_location: pd.DataFrame) -> pd.DataFrame:
    """Blank the periods that lack so many locations that their sum would pass for a dip."""
    sizes = by_location.mean().fillna(0) + 1e-9
    return by_location.mul(
        np.where(by_location.notna() @ sizes >= NEARLY_WHOLE * sizes.sum(), 1, np.nan), axis=0
    )


@dataclass(frozen=True, kw_only=True)
class ForecastRun:
    """Every model's forecast from one origin, and what it was made from."""

    options: ForecastOptions
    task: Task
    panel: Panel
    models: Sequence[Model]
    forecasts: Mapping[str, Forecast]
    primary_model: Model  # the first model that gave a forecast; the report shows it
    without_risk: Forecast | None = None
    today: date = field(default_factory=date.today)

    @property
    def primary_forecast(self) -> Forecast:
        return self.forecasts[self.primary_model.name]

    @property
    def noun(self) -> str:
        return self.options.noun

    @property
    def driver_noun(self) -> str:
        driver = self.task.archive.driver or ""
        return "COVID-19 cases" if driver == CASES else in_words(driver)

    @property
    def period(self) -> str:
        return calendar.period_name(self.panel.origin)

    @cached_property
    def data_through(self) -> dict[str, date]:
        """The last day that the target and the driver each cover."""
        archive, through = self.task.archive, self.panel.counts.through
        days = {name: through[name] for name in (archive.target, archive.driver) if name and name in through}
        if archive.target in days:
            days[archive.target] = min(days[archive.target], calendar.last_day(self.panel.origin))
        return days

    @cached_property
    def now(self) -> date:
        """The day that the report speaks from: today, unless the whole forecast lies in the past."""
        if self.panel.as_of:
            return min(self.panel.as_of, self.today)
        is_live = calendar.last_day(self.primary_forecast.periods[-1]) >= self.today
        return self.today if is_live else max(self.data_through.values())

    @property
    def passed(self) -> np.ndarray:
        """By horizon: the period is over, so its figure is an estimate."""
        return calendar.last_days(self.primary_forecast.periods) <= np.datetime64(self.now)

    @cached_property
    def observed(self) -> pd.DataFrame:
        """The target up to the origin, by period, with a column for each location that was forecast."""
        return self._by_location(self.task.reported_target(self.panel.counts)).loc[: self.panel.origin]

    @cached_property
    def previous_total(self) -> pd.Series:
        """By location: the total of as many periods before the forecast as it covers.

        NaN if any is unknown, or was set aside as broken or still filling in.
        """
        horizon = self.panel.horizon
        periods = pd.period_range(end=self.panel.origin, periods=horizon)
        totals = self.observed.reindex(periods).sum(skipna=False)
        return totals.mask(
            totals.index.isin([one.location for one in self.panel.histories if one.horizon > horizon])
        )

    @cached_property
    def observed_total(self) -> pd.Series:
        return _nearly_whole(self.observed).sum(axis=1, min_count=1)

    @cached_property
    def driver(self) -> pd.Series | None:
        """The driver by period, over the locations that were forecast."""
        values = self.panel.counts.series.get(self.task.archive.driver or "")
        if values is None:
            return None
        frame = _nearly_whole(self._by_location(values))
        return (
            frame.sum(axis=1, min_count=1) if self.task.archive.driver_counts_people else frame.mean(axis=1)
        )

    def _by_location(self, values: np.ndarray) -> pd.DataFrame:
        counts = self.panel.counts
        return pd.DataFrame(values.T, counts.periods, counts.locations)[list(self.primary_forecast.locations)]

    @cached_property
    def explanation(self) -> Explanation | None:
        return overall_explanation(self.primary_forecast)

    @property
    def failures(self) -> list[Failure]:
        return [failure for forecast in self.forecasts.values() for failure in forecast.failures]


@dataclass(frozen=True)
class PastCheck:
    """How the primary model did from earlier origins. It runs the model many times, on first use."""

    run: ForecastRun

    @cached_property
    def track_record(self) -> TrackRecord | None:
        run = self.run
        if not run.task.archive.target:
            return None
        return track_record(run.task, run.panel, run.primary_model, run.options.workers)


def run_forecast(options: ForecastOptions, task: Task, panel: Panel, models: Sequence[Model]) -> ForecastRun:
    """Run each model on every location. With risks, also run the primary model without them."""
    forecasts = {model.name: run_model(model, panel, task.seed, options.workers) for model in models}
    primary = next((model for model in models if forecasts[model.name].locations), None)
    if primary is None:
        reasons = (f"{name}: {made.failures[0].reason.rstrip('.')}" for name, made in forecasts.items())
        raise InputError(
            f"Nothing could be forecast ({'; '.join(reasons)}). Give more data or another {option('model')}."
        )
    without_risk = None
    if task.risk and (task.archive.target or task.share):
        histories = [replace(history, risk=None) for history in panel.histories]
        without_risk = run_model(primary, replace(panel, histories=histories), task.seed, options.workers)
    return ForecastRun(
        options=options,
        task=task,
        panel=panel,
        models=models,
        forecasts=forecasts,
        primary_model=primary,
        without_risk=without_risk,
    )
