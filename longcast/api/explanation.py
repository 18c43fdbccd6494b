"""`result.explanation`: what a model learned, as tables and plots."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import ALL
from longcast._core.errors import InputError, known_name, listing
from longcast._forecasting.explanation import Explanation
from longcast._forecasting.forecast import Forecast
from longcast._forecasting.model import Sample
from longcast._forecasting.models.default.explanation import overall_explanation
from longcast._forecasting.models.regression import RegressionSample
from longcast.pipeline.run import ForecastRun
from longcast.reports.charts import BLUE
from longcast.reports.figures import as_chart
from longcast.reports.plots import Band, Layer, Line, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NORMAL_95 = 1.6449  # standard deviations from the middle to each end of a 90% range
RANGE = ["lower_90", "upper_90"]
TABLES = ("drivers", "delay", "share", "fitted", "orders", "coefficients")


@dataclass(frozen=True, repr=False)
class ModelExplanation:
    """One model's fit, at one location or over all. A table is empty if the model has no such part."""

    run: ForecastRun
    model: str
    location: str = ALL

    def __repr__(self) -> str:
        return f"ModelExplanation({self.model}, {self.location}: {listing(self.tables)})"

    def of(self, location: str | None = None, model: str | None = None) -> ModelExplanation:
        """Return the explanation of another location or model."""
        made = {
            name: forecast.locations for name, forecast in self.run.forecasts.items() if forecast.locations
        }
        model = known_name("model", model or self.model, made)
        return replace(
            self, model=model, location=known_name("location", location or self.location, [ALL, *made[model]])
        )

    @property
    def _forecast(self) -> Forecast:
        return self.run.forecasts[self.model]

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        return {name: one for name, one in self._forecast.samples.items() if self.location in (ALL, name)}

    @cached_property
    def _learned(self) -> Explanation | None:
        if len(self._samples) > 1:
            return overall_explanation(self._forecast)
        return next(iter(self._samples.values())).explanation

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that have rows, by name."""
        return {name: table for name in TABLES if len(table := getattr(self, name))}

    @property
    def drivers(self) -> pd.DataFrame:
        """Each driver's weight, elasticity and mean delay, heaviest first. Only that one's elasticity has a range."""
        effects, rows = self._learned.drivers if self._learned else {}, []
        for name, effect in effects.items():
            ends = (
                self._learned.elasticity_range
                if self._learned and name == self._learned.driver
                else (np.nan, np.nan)
            )
            rows.append(
                [name, effect.weight, effect.elasticity, *ends, *np.take(effect.delay_days, [1, 0, 2])]
            )
        columns = [
            f"{name}{end}" for name in ("elasticity", "delay_days") for end in ("", "_lower_90", "_upper_90")
        ]
        table = pd.DataFrame(rows, columns=["driver", "weight", *columns])
        return table.sort_values("weight", ascending=False, ignore_index=True)

    @property
    def delay(self) -> pd.DataFrame:
        """The share of the heaviest driver's effect that arrives `lag` periods later."""
        if not (learned := self._learned):
            return pd.DataFrame(columns=["lag", "weight", *RANGE])
        ends = dict(zip(RANGE, learned.delay_weights_range, strict=True))
        return pd.DataFrame(
            {"lag": range(len(learned.delay_weights)), "weight": learned.delay_weights, **ends}
        )

    @property
    def share(self) -> pd.DataFrame:
        """By date: the fitted target, over the heaviest driver spread across the delay."""
        if not (learned := self._learned):
            return pd.DataFrame(columns=["date", "share", *RANGE])
        share = learned.fitted / np.where(learned.exposure > 0, learned.exposure, np.nan)
        return self._dated(share=share, **_range(share, learned.fitted_spread)).dropna(ignore_index=True)

    @property
    def fitted(self) -> pd.DataFrame:
        """By date: the target, its fit and the residual.

        A delay model's fit is the target without its noise. Any other's is its forecast from one period before,
        and the range is that of its residuals.
        """
        observed = self._combined(self.run.observed[list(self._samples)].to_numpy().T)
        if learned := self._learned:
            fitted = _padded(learned.fitted, len(observed))
            ends = _range(fitted, _padded(learned.fitted_spread, len(observed)))
        else:
            fitted = self._combined(
                np.array([_padded(one.fitted, len(observed)) for one in self._samples.values()])
            )
            spread = pd.Series(np.log1p(observed) - np.log1p(fitted)).pow(2).mean() ** 0.5
            ends = {name: np.maximum(end - 1, 0) for name, end in _range(fitted + 1, spread).items()}
        table = self._dated(observed=observed, fitted=fitted, **ends, residual=observed - fitted)
        return table.dropna(subset="fitted", ignore_index=True)

    @property
    def orders(self) -> pd.DataFrame:
        """By location: ARIMA's p, d and q, or the `order` of a VAR or a net, with `aic` and `sigma2`."""
        rows = [{"location": name, **one.order, **one.statistics} for name, one in self._regressions.items()]
        return pd.DataFrame(rows or {"location": []})

    @property
    def coefficients(self) -> pd.DataFrame:
        """ARIMA's and VAR's, by location. They link logs, so that of a covariate is an elasticity."""
        rows = [
            (name, term, estimate, error, estimate - NORMAL_95 * error, estimate + NORMAL_95 * error)
            for name, one in self._regressions.items()
            for term, (estimate, error) in one.coefficients.items()
        ]
        return pd.DataFrame(rows, columns=["location", "term", "estimate", "standard_error", *RANGE])

    def plot(self, table: Literal["fitted", "share", "delay", "drivers"] = "fitted") -> Figure:
        """Draw one of the tables, as a matplotlib Figure."""
        drawable = [name for name in self.tables if name in TABLES[:4]]
        if table not in drawable:
            raise InputError(
                f"{self.model} has no table '{table}' to draw. It has {listing(drawable) or 'none'}."
            )
        rows, title = self.tables[table], f"{self.model}, {self.location}: {table}"
        if table == "drivers":
            figure = as_chart(
                Plot(title, [Line("Weight", rows["weight"], BLUE, "bars")], title, is_share=True)
            ).figure()
            figure.axes[0].set_xticks(rows.index, rows["driver"])
            return figure
        rows.index = (
            rows["lag"] if table == "delay" else pd.PeriodIndex(rows["date"], freq=self.run.panel.origin.freq)
        )
        column = "weight" if table == "delay" else table
        layers: list[Layer] = [
            Line(column.capitalize(), rows[column], BLUE),
            Band("90% range", *(rows[end] for end in RANGE)),
        ]
        if table == "fitted":
            layers.append(Line("Observed", rows["observed"], style="points"))
        axis = f"Lag in {self.run.period}s" if table == "delay" else ""
        return as_chart(Plot(title, layers, title, axis_name=axis)).figure()

    @property
    def _regressions(self) -> dict[str, RegressionSample]:
        return {name: one for name, one in self._samples.items() if isinstance(one, RegressionSample)}

    def _combined(self, values: np.ndarray) -> np.ndarray:
        """Sum the locations' values, or average them if they are rates."""
        return values.sum(axis=0) if self._forecast.kind.adds_over_locations else values.mean(axis=0)

    def _dated(self, **columns: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(columns)
        periods = pd.period_range(self.run.panel.counts.periods[0], periods=len(table))
        table.insert(0, "date", calendar.table_dates(periods).astype("datetime64[ns]"))
        return table


def _padded(values: np.ndarray | None, length: int) -> np.ndarray:
    return np.append([] if values is None else values, np.full(length, np.nan))[:length]


def _range(values: np.ndarray, log_spread: np.ndarray | float) -> dict[str, np.ndarray]:
    factor = np.exp(NORMAL_95 * log_spread)
    return dict(zip(RANGE, (values / factor, values * factor), strict=True))
