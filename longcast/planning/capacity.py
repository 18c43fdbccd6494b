"""Demand against slots: the services at risk, their waiting lists, and the slots that would meet an aim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.seeds import generator
from longcast._forecasting.forecast import Forecast
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area, Figures
from longcast.planning.inputs import PlanningInputs
from longcast.planning.services import area_table, periods_ahead, quantiles, ranges
from longcast.planning.tables import Service

AT_RISK = 0.5  # a service is, if its chance of an overflow is above this
SAFE_CHANCE = 0.9  # with which a list is cleared, or a longest wait is met
AIMS = ("to_hold", "for_wait", "to_clear")


def waiting_lists(demand: np.ndarray, slots: np.ndarray, today: np.ndarray) -> np.ndarray:
    """Return the list at each period's end. Unused slots are lost, and nobody leaves unseen.

    Here and below, demand and lists are service × period × draw, slots are service × period.
    """
    lists, before = demand - slots[..., None].astype(demand.dtype), today[:, None]
    for period in range(lists.shape[1]):
        before = lists[:, period] = np.maximum(before + lists[:, period], 0)
    return lists


def slots_needed(
    demand: np.ndarray, today: np.ndarray, people: np.ndarray | float = 0, periods: float = 0
) -> np.ndarray:
    """Return, by service and draw, the fewest constant slots that leave a short enough list at the end.

    That list may hold `people`, and as many more as the slots would see in a further `periods`.
    """
    # Every final stretch of periods must have slots for its own demand, and the longest for today's list too.
    count, needed = demand.shape[1], np.zeros_like(demand[:, 0])
    stretch = needed - np.reshape(people, (-1, 1))
    for length in range(1, count + 1):
        stretch += demand[:, -length] + (today[:, None] if length == count else 0)
        needed = np.maximum(needed, stretch / (length + periods))
    return needed


def periods_to_see(waiting: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Return how long the slots after each period take to see its list (service × period), or infinity.

    `slots` runs at least one period further, and its last figure holds for ever.
    """
    left, time, last = waiting.astype(float), np.zeros(waiting.shape), slots.shape[1] - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        for ahead in range(1, last + 1):
            offered = slots[:, np.minimum(np.arange(waiting.shape[1]) + ahead, last)]
            time += np.where(left > 0, np.minimum(left / offered, 1 if ahead < last else np.inf), 0)
            left -= offered
    return time


def referrals(paths: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Thin the paths, so that each person needs a slot with the chance `share`."""
    return random.binomial(paths.round().astype(np.int64), share)


def queue_figures(
    demand: np.ndarray,
    schedule: np.ndarray,
    today: np.ndarray,
    period_weeks: float,
    longest_wait: float | None,
) -> Figures:
    """Return what adds up over services that share no slots. `schedule` is the slots, and those that follow."""
    slots = schedule[:, : demand.shape[1]]
    waiting, excess = waiting_lists(demand, slots, today), demand - slots[..., None].astype(demand.dtype)
    worst = excess.copy()
    for period in range(1, worst.shape[1]):
        np.maximum(worst[:, period - 1], worst[:, period], out=worst[:, period])
    at_risk = (worst > 0).mean(axis=-1) > AT_RISK

    def enough(chance: float, people: np.ndarray | float = 0, periods: float = 0) -> np.ndarray:
        needed = np.sort(slots_needed(demand, today, people, periods))
        return np.ceil(needed[:, [int(np.ceil(chance * needed.shape[1])) - 1]])

    figures = {
        "demand": demand,
        "waiting": waiting,
        "overflows": excess > 0,
        "overflows_by_then": worst > 0,
        "slots": slots,
        "services": np.ones((len(slots), 1)),
        "services_at_risk": at_risk,
        "short_by": np.where(at_risk[:, -1:], np.ceil(quantiles(worst[:, -1:], 0.5)[0]), 0),
        "waiting_today": today[:, None],
        "wait_weeks": period_weeks * periods_to_see(quantiles(waiting, 0.5)[0], schedule),
        "slots_to_hold": enough(0.5, people=today),
        "slots_to_clear": enough(SAFE_CHANCE),
    }
    if longest_wait is not None:
        figures["slots_for_wait"] = enough(SAFE_CHANCE, periods=longest_wait / period_weeks)
    return figures


def queue_columns(figures: Figures) -> Figures:
    """Return the columns of forecast_capacity.csv. A group's chances are that any of its services overflows."""
    rest = dict(figures)
    demand, waiting = rest.pop("demand"), rest.pop("waiting")
    return {
        "slots": rest.pop("slots"),
        "demand_median": quantiles(demand, 0.5)[0],
        "demand_mean": demand.mean(axis=-1, dtype=float),
        "chance_over_slots": (rest.pop("overflows") > 0).mean(axis=-1),
        "chance_over_slots_by_then": (rest.pop("overflows_by_then") > 0).mean(axis=-1),
        "waiting_today": rest.pop("waiting_today"),
        "waiting_mean": waiting.mean(axis=-1, dtype=float),
        **ranges("waiting", waiting),
        **rest,
        "wait_weeks": np.where(np.isinf(rest["wait_weeks"]), np.nan, rest["wait_weeks"]),
    }


@dataclass(frozen=True, kw_only=True)
class Capacity:
    table: pd.DataFrame  # by area and period
    services: pd.DataFrame  # one row each, the most at risk first
    periods: pd.PeriodIndex
    chance_any: float  # that some service overflows in some period
    whole: Figures | None  # only if every location has slots and a forecast
    has_waiting: bool  # otherwise the lists are taken to be empty today


def risk_ranks(rows: pd.DataFrame) -> np.ndarray:
    """Rank rows of forecast_capacity.csv, highest for the most at risk. Near chances go by their shortfall."""
    chance = rows["chance_over_slots_by_then"]
    near = np.where(chance > 0.95, 20, np.round(20 * chance))
    return np.lexsort((-np.arange(len(rows)), chance, rows["short_by"], near)).argsort()


def _services_table(
    table: pd.DataFrame, services: Sequence[Service], periods: pd.PeriodIndex
) -> pd.DataFrame:
    """Return one row for each service. They come first in `table`."""
    rows = table[: len(services) * len(periods)]
    last = rows[len(periods) - 1 :: len(periods)].reset_index(drop=True)
    slots, at_risk = (
        rows[name].to_numpy().reshape(-1, len(periods)) for name in ("slots", "services_at_risk")
    )
    short_from = rows["target_end_date"].to_numpy()[at_risk.argmax(axis=1)]
    columns = {
        "chance": last["chance_over_slots_by_then"],
        "at_risk": at_risk[:, -1] > 0,
        "short_from": pd.Series(short_from).where(at_risk[:, -1] > 0),
        "short_by": last["short_by"],
        "slots": slots.mean(axis=1),
        "waiting_today": last["waiting_today"],
        "waiting_end": last["waiting_median"],
        "wait_weeks": last["wait_weeks"],
    }
    per_staff, cost = np.array([(one.slots_per_staff, one.cost_per_slot) for one in services]).T
    for aim in (aim for aim in AIMS if f"slots_{aim}" in last):
        columns[f"slots_{aim}"] = last[f"slots_{aim}"]
        columns[f"extra_slots_{aim}"] = extra = np.maximum(last[f"slots_{aim}"] - columns["slots"], 0)
        if np.isfinite(per_staff).any():
            columns[f"extra_staff_{aim}"] = np.where(extra > 0, extra / per_staff, 0)
        if np.isfinite(cost).any():
            columns[f"extra_cost_{aim}"] = np.where(extra > 0, extra * cost * len(periods), 0)
    found = last[["level", "location"]].assign(**columns).round(3)
    return found.iloc[np.argsort(-risk_ranks(last), kind="stable")].reset_index(drop=True)


def capacity(
    run: ForecastRun, inputs: PlanningInputs, forecast: Forecast, services: Mapping[Area, Service]
) -> Capacity:
    """Run each service's waiting list on every path of `forecast`."""
    periods, options = periods_ahead(run, inputs), run.options
    period_weeks = calendar.period_days(options.period) / 7
    # The last list is seen by the slots that follow the forecast, which may change for a year.
    scheduled = pd.period_range(periods[0], periods[-1] + calendar.PERIODS_PER_YEAR[options.period])
    overflows = []

    def demand_of(area: Area) -> np.ndarray:
        paths = area.paths(forecast)[:, -len(periods) :]
        if options.referred:
            paths = referrals(paths, options.referred, generator(options.seed, "referrals", area.name))
        return paths.T

    def work(areas: Sequence[Area]) -> Figures:
        schedule = np.array([services[area].slots_in(scheduled) for area in areas])
        if (unknown := np.isnan(schedule[:, 0])).any():
            raise InputError(
                f"{option('capacity')} has no slots for '{areas[unknown.argmax()].name}' in "
                f"{calendar.period_label(periods[0])}, where the waiting list starts. Add a row for then, or one "
                "with a blank date."
            )
        demand = np.array([demand_of(area) for area in areas], np.float32)
        today = np.array([services[area].waiting or 0 for area in areas], np.float32)
        figures = queue_figures(demand, schedule, today, period_weeks, options.longest_wait)
        overflows.append(figures["overflows_by_then"][:, -1].any(axis=0))
        return figures

    table, whole = area_table(
        services, inputs, forecast, periods, work, queue_columns, largest=["wait_weeks"]
    )
    served = [service for area, service in services.items() if not area.lacking(forecast)]
    return Capacity(
        table=table,
        services=_services_table(table, served, periods),
        periods=periods,
        chance_any=float(np.any(overflows, axis=0).mean()),
        whole=whole,
        has_waiting=served[0].waiting is not None,
    )
