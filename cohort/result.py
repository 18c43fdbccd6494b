"""A cohort as it leaves the builder."""

from dataclasses import dataclass, field

import pandas as pd

from longcast._cohort.audit import Tally
from longcast._cohort.delay_fit import FollowUp
from longcast._cohort.query import Rule
from longcast._core.delay import Delay


@dataclass(frozen=True)
class Background:
    """The same rule, applied to the year before each first infection."""

    people: int
    cases: int


@dataclass
class Cohort:
    counts: pd.DataFrame
    periods: pd.PeriodIndex
    follow_up: FollowUp
    follow_up_by_stratum: dict[str, dict[str, FollowUp]]
    background: Background
    already_diagnosed: int  # people whose diagnoses in the window all stood in their look-back too
    tallies: list[Tally]
    rule: Rule
    simulated: bool
    left_out: pd.Period | None  # a last period that the records cover only in part
    notes: list[str]  # may hold small counts and file names, so not for the report
    delay: Delay | None = None
    cautions: list[str] = field(default_factory=list)  # what a reader must know
    problems: list[str] = field(default_factory=list)  # what could not be produced
