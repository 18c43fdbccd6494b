"""A model that chooses its own drivers, delay and risks, so that one backtest can compare them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from longcast._core.delay import Delay, read_delay
from longcast._core.errors import InputError
from longcast._core.options import as_tuple
from longcast._core.risk import Risk, read_risk
from longcast._forecasting.history import History
from longcast._forecasting.inputs.risk_trend import risk_trends
from longcast._forecasting.inputs.task import Panel
from longcast._forecasting.model import Model

NONE = "none"


def _is_none(setting: object) -> bool:
    return setting is False or (isinstance(setting, str) and setting == NONE)


@dataclass(frozen=True, kw_only=True)
class DrivenModel(Model):
    """Each setting is the run's own if it is left out, and "none" goes without."""

    driver: str | Sequence[str] | None = None  # columns of the counts
    delay: str | os.PathLike[str] | Delay | None = None
    risk: str | os.PathLike[str] | pd.DataFrame | bool | None = field(default=None, repr=False, compare=False)

    def columns(self) -> Sequence[str]:
        return self.own_drivers or ()

    @property
    def own_drivers(self) -> tuple[str, ...] | None:
        return None if self.driver is None else tuple(name for name in as_tuple(self.driver) if name != NONE)

    @cached_property
    def own_delay(self) -> Delay | None:
        if self.delay is None or _is_none(self.delay):
            return None
        return self.delay if isinstance(self.delay, Delay) else read_delay(self.delay)

    @cached_property
    def own_risk(self) -> Risk | None:
        return None if isinstance(self.risk, bool | None) or _is_none(self.risk) else read_risk(self.risk)

    def view(self, history: History) -> History:
        if self.own_drivers is not None:
            history = history.with_drivers(self.own_drivers)
        if self.delay is not None:
            history = replace(history, delay=self.own_delay)
        return replace(history, risk=None) if _is_none(self.risk) else history

    def histories(self, panel: Panel, seed: int) -> Sequence[History]:
        """Return the panel's histories, with this model's own risks as they were known on the as-of date."""
        through = self.own_delay.data_through if self.own_delay else None
        if through and panel.as_of and through > panel.as_of:
            raise InputError(
                f"The delay of '{self.name}' was fitted on records through {through}, so a forecast as of "
                f"{panel.as_of} would see the future. Start later, or fit the delay on earlier records."
            )
        if self.own_risk is None:
            return panel.histories
        length = panel.origin.ordinal - panel.counts.periods[0].ordinal + 1 + panel.horizon
        trends = risk_trends(self.own_risk, panel.counts, length, panel.as_of, seed)
        return [replace(history, risk=trends[history.location].samples) for history in panel.histories]
