"""What planning adds to a forecast."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longcast._core.severity import SeverityShare
from longcast.planning.areas import Area
from longcast.planning.caseload import Caseload, Recovery
from longcast.planning.queue import Queue


@dataclass(frozen=True)
class Regions:
    table: pd.DataFrame
    areas: Sequence[Area]  # with those that have no sum


@dataclass(frozen=True)
class Capacity:
    table: pd.DataFrame
    periods: pd.PeriodIndex
    whole: Queue | None  # only if every location has slots and a forecast
    services: int
    has_waiting: bool  # otherwise the list is taken to be empty today


@dataclass(frozen=True)
class Caseloads:
    table: pd.DataFrame
    periods: pd.PeriodIndex
    whole: Caseload | None
    recovery: Recovery


@dataclass(frozen=True)
class Scenario:
    name: str
    assumption: str
    summed: np.ndarray  # draw × horizon, over the locations of the main forecast
    waiting: float | None  # expected at the end, over all locations


@dataclass(frozen=True)
class Scenarios:
    table: pd.DataFrame
    made: Sequence[Scenario]  # the main forecast comes first
    left_out: Mapping[str, Sequence[str]]  # each reason's scenarios


@dataclass(frozen=True)
class Breakdown:
    factor: str
    adds_up: bool
    from_cases: bool


@dataclass(frozen=True)
class Strata:
    table: pd.DataFrame
    breakdowns: Sequence[Breakdown]


@dataclass(frozen=True)
class Plan:
    regions: Regions | None = None
    capacity: Capacity | None = None
    caseload: Caseloads | None = None
    scenarios: Scenarios | None = None
    strata: Strata | None = None
    severity: SeverityShare | None = None

    def table(self, name: str) -> pd.DataFrame | None:
        part = getattr(self, name)
        return part.table if part and len(part.table) else None


TABLES = ("regions", "capacity", "caseload", "scenarios", "strata")
