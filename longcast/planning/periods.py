"""The forecast joined to what was recorded: by quarter and fiscal year, and as one tidy table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.seeds import generator
from longcast._forecasting.evaluation.quantiles import DECIMALS, SUMMARY_LEVELS
from longcast._forecasting.forecast import Forecast, quantiles_of
from longcast.pipeline.recorded import Bounded, Recorded
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area
from longcast.planning.inputs import PlanningInputs

QUARTER, FISCAL_YEAR = "quarter", "fiscal_year"
MONTHS = {QUARTER: 3, FISCAL_YEAR: 12}


@dataclass(frozen=True)
class Span:
    """A quarter or a fiscal year."""

    kind: str
    months: pd.PeriodIndex
    periods: pd.PeriodIndex  # a week belongs where most of its days do

    @property
    def end(self) -> pd.Timestamp:
        return pd.Timestamp(calendar.last_day(self.periods[-1])).as_unit("ns")


def spans(forecast_periods: pd.PeriodIndex, first_month: int) -> Iterator[Span]:
    """Yield the quarters, and then the fiscal years, that any of these periods falls in."""
    around = pd.period_range(forecast_periods[0] - 60, forecast_periods[-1] + 60)
    months = pd.PeriodIndex(calendar.first_days(around) + 3, freq="M")
    for kind, length in MONTHS.items():
        numbers = (months.asi8 - (first_month - 1)) // length
        for number in np.unique(numbers[around.isin(forecast_periods)]):
            yield Span(kind, months[numbers == number].unique(), around[numbers == number])


@dataclass(frozen=True)
class SoFar:
    """The record that spans start from. Its last periods may be pending: not yet in, or set aside."""

    recorded: Recorded  # with late reports added, and 0 where pending
    pending: pd.DataFrame  # period × location

    @classmethod
    def of(cls, run: ForecastRun) -> "SoFar":
        recorded, year = Recorded.of(run, complete=True), calendar.PERIODS_PER_YEAR[run.period]
        is_pending = np.logical_and.accumulate(np.isnan(recorded.cells.value[::-1]), axis=0)[::-1]
        is_pending &= is_pending.sum(axis=0) <= min(year // 4, len(is_pending) - 1)
        settled = replace(recorded, parts=np.where(is_pending, 0, recorded.parts))
        return cls(settled, pd.DataFrame(is_pending, recorded.periods, recorded.locations))


def _anywhere_within(counts: Bounded, positions: np.ndarray) -> np.ndarray:
    """Return ... × draw: counts that are not exact, moved towards a bound by `positions` from -1 to 1."""
    value, lower, upper = (np.reshape(part, (-1, 1)).astype(np.float32) for part in counts)
    return value + positions * np.where(positions > 0, upper - value, value - lower)


def _span_rows(
    forecast: Forecast, so_far: SoFar, span: Span, regions: Sequence[Area], positions: np.ndarray
) -> pd.DataFrame:
    ahead, past = forecast.periods.isin(span.periods), span.periods[span.periods <= forecast.origin]
    recorded = so_far.recorded
    columns = recorded.locations.get_indexer(forecast.locations)
    # A pending period is taken to be like the first of the forecast. Another model may have more locations.
    pending = np.append(so_far.pending.reindex(past, fill_value=False).sum(), 0).astype(np.float32)[columns]
    coming = forecast.paths @ ahead.astype(np.float32) + pending[:, None] * forecast.paths[..., 0]
    own = Bounded(*(np.append(part, np.nan)[columns] for part in recorded.totals(past)))
    rows = {name: row for row, name in enumerate(forecast.locations)}
    groups = {area.name: area.members for area in regions if not area.lacking(forecast)}
    if len(forecast.by_location) > len(rows):
        groups[ALL] = forecast.locations
    sums = {
        name: coming[own_rows].sum(axis=0, dtype=float)
        + _anywhere_within(recorded.total(members, past), positions)
        for name, members in groups.items()
        if columns[own_rows := [rows[member] for member in members]].min() >= 0
    }
    totals = np.vstack([coming + _anywhere_within(own, positions), *sums.values()])
    points = dict(zip(SUMMARY_LEVELS, quantiles_of(totals.T, [*SUMMARY_LEVELS.values()]).T, strict=True))
    keys = {
        "model_id": forecast.model,
        "location": [*forecast.locations, *sums],
        "target": span.kind,
        "horizon": np.flatnonzero(ahead)[-1] + 1,
        "target_end_date": span.end,
    }
    figures = {"median": points.pop("median"), "mean": totals.mean(axis=1, dtype=float), **points}
    return pd.DataFrame(keys | figures).dropna().round(DECIMALS)


def periods_table(run: ForecastRun, covered: list[Span], regions: Sequence[Area]) -> pd.DataFrame:
    """Return forecast_periods.csv. A location or region with a gap in a span's record has no row for it."""
    # The table has no column of levels, so a name that several areas share is told apart by its level.
    uses = Counter([ALL, *run.panel.counts.locations, *(area.name for area in regions)])
    regions = [
        replace(area, name=f"{area.name} ({area.level})") if uses[area.name] > 1 else area for area in regions
    ]
    so_far = SoFar.of(run)
    positions = generator(run.task.seed, "periods").uniform(-1, 1, len(run.primary_forecast.summed))
    parts = [
        _span_rows(forecast, so_far, span, regions, positions.astype(np.float32))
        for forecast in run.forecasts.values()
        for span in covered
        if forecast.locations
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _slots_by_location(forecast: Forecast, inputs: PlanningInputs) -> Mapping[str, np.ndarray]:
    """Divide each service's slots among its locations by their demand, so that the column adds up."""
    demand = dict(zip(forecast.locations, forecast.paths.mean(axis=(1, 2), dtype=float) + 1e-9, strict=True))
    slots: dict[str, np.ndarray] = {}
    periods = forecast.periods
    for area, service in inputs.services.items():
        if not area.lacking(forecast):
            per_patient = service.slots_in(periods) / sum(demand[member] for member in area.members)
            slots |= {member: per_patient * demand[member] for member in area.members}
    return slots


def tidy_table(run: ForecastRun, inputs: PlanningInputs) -> pd.DataFrame:
    """Return forecast_tidy.csv: one row for each location and period, and no totals."""
    forecast, names = run.primary_forecast, run.primary_forecast.locations
    periods = pd.period_range(run.panel.counts.periods[0], forecast.periods[-1])
    horizon = len(forecast.periods)
    figures = {"actual": Recorded.of(run).exact.reindex(periods).to_numpy().T}
    slots, unknown = _slots_by_location(forecast, inputs) if inputs.services else {}, np.full(horizon, np.nan)
    coming = np.dstack(
        [quantiles_of(forecast.paths, (0.5, 0.05, 0.95)), [slots.get(name, unknown) for name in names]]
    )
    padded = np.pad(coming, ((0, 0), (len(periods) - horizon, 0), (0, 0)), constant_values=np.nan)
    figures |= zip(("expected", "lower_90", "upper_90", "slots"), np.moveaxis(padded, -1, 0), strict=True)
    region = {member: area.name for area in reversed(inputs.geography.regions) for member in area.members}
    keys = {
        "run_date": pd.Timestamp(min(run.panel.as_of or run.today, run.today)).as_unit("ns"),
        "location": np.array(names, object).repeat(len(periods)),
        "region": np.array([region.get(name) for name in names], object).repeat(len(periods)),
        "date": np.tile(calendar.table_dates(periods).astype("datetime64[ns]"), len(names)),
    }
    return pd.DataFrame(keys | {name: values.ravel().round(DECIMALS) for name, values in figures.items()})
