"""Everything that one forecast run has worked out. Reports and files are read off it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL, CASES
from longcast._core.errors import listing
from longcast._core.severity import SeverityShare
from longcast._forecasting.evaluation.track_record import TrackRecord, track_record
from longcast._forecasting.forecast import Failure, Forecast
from longcast._forecasting.inputs.task import Panel, Task
from longcast._forecasting.model import Explanation, Model
from longcast._forecasting.models.default.explanation import overall_explanation
from longcast.options.forecast import ForecastSettings, in_words
from longcast.options.run_file import Job
from longcast.pipeline.warnings import cautions, driver_notes
from longcast.planning.plan import Plan

NEARLY_WHOLE = 0.95


def _nearly_whole(by_location: pd.DataFrame) -> pd.DataFrame:
    """Blank the periods that lack so many locations that their sum would pass for a dip."""
    sizes = by_location.mean().fillna(0) + 1e-9
    return by_location.mul(
        np.where(by_location.notna() @ sizes >= NEARLY_WHOLE * sizes.sum(), 1, np.nan), axis=0
    )


@dataclass(frozen=True)
class Outlook:
    job: Job[ForecastSettings]
    task: Task
    panel: Panel
    models: Sequence[Model]
    forecasts: Mapping[str, Forecast]
    lead: Model  # the first model that gave a forecast; the report shows it
    without_risk: Forecast | None = None
    severity: SeverityShare | None = None
    today: date = field(default_factory=date.today)
    plan: Plan = field(default_factory=Plan)

    @property
    def shown(self) -> Forecast:
        return self.forecasts[self.lead.name]

    @property
    def noun(self) -> str:
        return self.job.settings.noun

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
        is_live = calendar.last_day(self.shown.periods[-1]) >= self.today
        return self.today if is_live else max(self.data_through.values())

    @property
    def passed(self) -> np.ndarray:
        """By horizon: the period is over, so its figure is an estimate."""
        return calendar.last_days(self.shown.periods) <= np.datetime64(self.now)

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
        return pd.DataFrame(values.T, counts.periods, counts.locations)[list(self.shown.locations)]

    @cached_property
    def track_record(self) -> TrackRecord | None:
        return track_record(self.task, self.panel, self.lead, self.job.settings.workers)

    @cached_property
    def explanation(self) -> Explanation | None:
        return overall_explanation(self.shown)

    @property
    def failures(self) -> list[Failure]:
        return [failure for forecast in self.forecasts.values() for failure in forecast.failures]

    @cached_property
    def problems(self) -> list[str]:
        """What is missing from the results."""
        several = len(self.panel.counts.locations) > 1
        places = defaultdict(list)
        for failure in self.failures:
            if not (several and failure.location == ALL):
                places[f"{failure.model_id} gave no forecast", failure.reason].append(failure.location)
        for name, forecast in self.forecasts.items():
            for location, sample in forecast.samples.items():
                for member in sample.lacking:
                    places[f"{name} lacked a member", member].append(location)
        found = [
            f"{what}{f' for {listing(at, 5)}' if several else ''}: {why.rstrip('.')}."
            for (what, why), at in places.items()
        ]
        if len(found) > 6:
            found[5:] = [f"failures.csv has {len(found) - 5} more reasons."]
        return [*found, *dict.fromkeys(self.plan.remarks.problems)]

    @cached_property
    def alerts(self) -> list[str]:
        """Signs of a broken feed, and other reasons for care."""
        return [*self.panel.alerts, *cautions(self)]

    @cached_property
    def notes(self) -> list[str]:
        """Remarks on the data, and what the models assumed."""
        samples = (sample for forecast in self.forecasts.values() for sample in forecast.samples.values())
        assumptions = dict.fromkeys(text for sample in samples for text in sample.assumptions)
        return [*self.panel.notes, *driver_notes(self), *assumptions, *self.plan.remarks.notes]
