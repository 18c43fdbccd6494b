"""Demand against slots, and the waiting list that follows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.seeds import generator
from longcast._forecasting.forecast import Forecast, quantiles_of
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, rolled_up
from longcast.planning.inputs import PlanningInputs
from longcast.planning.services import area_table, can_be_worked_out, periods_ahead, units_and_groups

CLEARING_CHANCE = 0.9


def waiting_lists(demand: np.ndarray, slots: np.ndarray, waiting: float) -> np.ndarray:
    """Draw × period: the list at each period's end. Unused slots are lost, and nobody leaves unseen."""
    balance = waiting + (demand - slots).cumsum(axis=1)
    return balance - np.minimum(np.minimum.accumulate(balance, axis=1), 0)


def slots_to_clear(demand: np.ndarray, waiting: float) -> np.ndarray:
    """By draw: the fewest slots per period, held constant, that leave nobody waiting at the end."""
    # Every final stretch of periods must have slots for its own demand, and the longest for today's list too.
    stretches = demand[:, ::-1].cumsum(axis=1, dtype=float)
    stretches[:, -1] += waiting
    return (stretches / np.arange(1, demand.shape[1] + 1)).max(axis=1)


def referrals(paths: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Each person needs a slot with this chance."""
    return paths if share == 1 else random.binomial(paths.round().astype(np.int64), share).astype(float)


@dataclass(frozen=True)
class Queue:
    """One service, or the sum of several that do not share their slots."""

    demand: np.ndarray  # draw × period
    slots: np.ndarray  # by period
    today: float
    waiting: np.ndarray  # draw × period
    needed: float  # the slots per period that clear the list, with `CLEARING_CHANCE` in each service

    @classmethod
    def of(cls, demand: np.ndarray, slots: np.ndarray, today: float) -> "Queue":
        needed = np.sort(slots_to_clear(demand, today))[int(np.ceil(CLEARING_CHANCE * len(demand))) - 1]
        return cls(demand, slots, today, waiting_lists(demand, slots, today), float(np.ceil(needed)))

    def __add__(self, other: "Queue") -> "Queue":
        return Queue(*(own + vars(other)[name] for name, own in vars(self).items()))

    def columns(self) -> dict[str, np.ndarray]:
        """Each by period."""
        over = self.demand > self.slots
        lower, median, upper = quantiles_of(self.waiting, (0.05, 0.5, 0.95)).T
        return {
            "slots": self.slots,
            "demand_mean": self.demand.mean(axis=0),
            "chance_over_slots": over.mean(axis=0),
            "chance_over_slots_by_then": np.logical_or.accumulate(over, axis=1).mean(axis=0),
            "waiting_today": np.full(len(self.slots), self.today),
            "waiting_mean": self.waiting.mean(axis=0),
            "waiting_median": median,
            "waiting_lower_90": lower,
            "waiting_upper_90": upper,
            "slots_to_clear": np.full(len(self.slots), self.needed),
        }


@dataclass(frozen=True)
class Capacity:
    table: pd.DataFrame
    periods: pd.PeriodIndex
    whole: Queue | None  # only if every location has slots and a forecast
    services: int
    has_waiting: bool  # otherwise the list is taken to be empty today


def queues(run: ForecastRun, inputs: PlanningInputs, forecast: Forecast) -> Iterator[tuple[Area, Queue]]:
    periods, options = periods_ahead(run, inputs), run.options

    def queue(area: Area) -> Queue:
        service = inputs.services[area]
        slots = service.slots_in(periods)
        if np.isnan(slots[0]):
            raise InputError(
                f"{option('capacity')} has no slots for '{area.name}' in {calendar.period_label(periods[0])}, "
                "where the waiting list starts. Add a row for then, or one with a blank date."
            )
        random = generator(options.seed, "referrals", area.name)
        demand = referrals(area.paths(forecast)[:, -len(periods) :], options.referred or 1, random)
        return Queue.of(demand, slots, service.waiting or 0)

    return rolled_up(*units_and_groups(inputs.services, inputs, forecast), queue)


def capacity(run: ForecastRun, inputs: PlanningInputs, notices: Notices) -> Capacity | None:
    areas = list(inputs.services)
    if not areas or not can_be_worked_out("waiting list", areas, run, inputs, notices):
        return None
    columns, whole = {}, None
    for area, queue in queues(run, inputs, run.primary_forecast):
        columns[area] = queue.columns()
        whole = queue if area == inputs.geography.whole else whole
    periods, has_waiting = periods_ahead(run, inputs), inputs.services[areas[0]].waiting is not None
    return Capacity(area_table(columns, periods), periods, whole, len(areas), has_waiting)
