"""Run the models at one origin, and hold their forecasts beside their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.archive import Kind
from longcast._core.errors import InputError
from longcast._forecasting.evaluation.track_record import TrackRecord, track_record
from longcast._forecasting.forecast import Failure, Forecast, run_model
from longcast._forecasting.inputs.completion import completed_draws, nowcast_table
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Explanation, Model
from longcast._forecasting.models.default.explanation import overall_explanation
from longcast._forecasting.models.flat import Flat
from longcast.options.forecast import ForecastOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class ForecastRun:
    """Every model's forecast from one origin, and what it was made from."""

    options: ForecastOptions
    task: Task
    panel: Panel
    models: Sequence[Model]
    forecasts: Mapping[str, Forecast]
    primary_model: Model  # the first model that gave a forecast; the report shows it
    without_risk: Forecast | None = None
    without_rises: Forecast | None = None  # as if the surprising rises had not been reported
    today: date = field(default_factory=date.today)

    @property
    def primary_forecast(self) -> Forecast:
        return self.forecasts[self.primary_model.name]

    @property
    def noun(self) -> str:
        return self.options.noun

    @property
    def driver_noun(self) -> str:
        return self.options.noun_of(self.task.archive.driver or "")

    @property
    def kind(self) -> Kind:
        return self.panel.kind

    @property
    def from_records(self) -> bool:
        return self.task.archive.from_records

    @property
    def period(self) -> str:
        return calendar.period_name(self.panel.origin)

    @cached_property
    def data_through(self) -> dict[str, date]:
        """The last day that the target and the drivers each cover."""
        archive, through = self.task.archive, self.panel.counts.through
        days = {
            name: through[name] for name in (archive.target, *archive.drivers) if name and name in through
        }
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
    def observed_bounds(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lowest and highest values of `observed`, which differ where cells were suppressed."""
        half_widths = self.panel.counts.half_widths.get(self.task.archive.target or "")
        apart = 0 if half_widths is None else self._by_location(half_widths).loc[: self.panel.origin]
        return self.observed - apart, self.observed + apart

    @cached_property
    def completed(self) -> np.ndarray:
        """Location × draw × period: the last periods up to the origin, when complete. None of them if all are."""
        return completed_draws(self.task, self.panel, self.primary_forecast.locations)

    @cached_property
    def nowcast(self) -> pd.DataFrame:
        """Each period that is still filling in, as reported and when complete."""
        return nowcast_table(
            self.task,
            self.panel,
            self.primary_forecast.locations,
            self.completed,
            self.primary_forecast.paths,
        )

    @cached_property
    def later(self) -> pd.DataFrame:
        """What then happened in the periods of the forecast, by the latest release, with a column for each location."""
        forecast = self.primary_forecast
        if self.panel.as_of is None:
            return pd.DataFrame(index=forecast.periods[:0], columns=list(forecast.locations), dtype=float)
        counts = self.task.counts()
        outcomes = pd.DataFrame(self.task.outcomes(counts).T, counts.periods, counts.locations)
        return outcomes.reindex(forecast.periods)[list(forecast.locations)].dropna(how="all")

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


def _without_rises(
    forecast: Forecast, model: Model, panel: Panel, options: ForecastOptions
) -> Forecast | None:
    """Forecast again the locations that have a surprising rise, and keep the others' paths."""
    if not panel.without_rises:
        return None
    again = run_model(model, replace(panel, histories=panel.without_rises), options.seed, options.workers)
    paths, rows = forecast.paths.copy(), pd.Index(forecast.locations).get_indexer(again.locations)
    for row, new in zip(rows[rows >= 0], again.paths[rows >= 0], strict=True):
        # Draws keep their ranks, and so their pairing across locations.
        paths[row, paths[row].sum(axis=1).argsort()] = new[new.sum(axis=1).argsort()]
    return replace(forecast, paths=paths) if again.locations else None


def run_forecast(options: ForecastOptions, task: Task, panel: Panel, models: Sequence[Model]) -> ForecastRun:
    """Run each model on every location. With risks, also run the primary model without them."""
    if task.archive.from_records:
        models = [replace(one, masks_small_counts=True) if isinstance(one, Flat) else one for one in models]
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
        without_rises=_without_rises(forecasts[primary.name], primary, panel, options),
    )
