"""The options of `forecast`, `demo` and `simulate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from longcast._core.options import Option
from longcast.options.common import AnnounceHook, DateInput, Options, SeedOption, TableInput
from longcast.options.hub import HubOptions
from longcast.options.modelling import ModellingOptions
from longcast.options.report import ReportOptions

MAX_PEOPLE = 10**9
USUAL_WEARERS = 300

TableFormat = Literal["parquet", "csv"]


@dataclass(frozen=True, kw_only=True)
class CapacityOptions:
    heading: ClassVar[str] = "Slots and waiting lists"

    slots: Annotated[float | None, Option("New-patient slots per period, in all.", "N", 0, MAX_PEOPLE)] = None
    waiting: Annotated[
        float | None, Option("People on today's waiting list, in all.", "N", 0, MAX_PEOPLE)
    ] = None
    capacity: Annotated[
        TableInput | None, Option("Slots and waiting lists by location and date.", "FILE")
    ] = None
    referred: Annotated[
        float | None, Option("The share that need a slot; all by default.", "X", 0.001, 1)
    ] = None
    longest_wait: Annotated[
        float | None, Option("Work out the slots that keep the wait within this many weeks.", "WEEKS", 0, 520)
    ] = None
    counted_on: Annotated[
        DateInput | None, Option("The day of the waiting list and caseload, if not today.", "DATE")
    ] = None


@dataclass(frozen=True, kw_only=True)
class CaseloadOptions:
    heading: ClassVar[str] = "People still affected"

    affected: Annotated[float | None, Option("People affected today, in all.", "N", 0, MAX_PEOPLE)] = None
    caseload: Annotated[TableInput | None, Option("People affected today, by location.", "FILE")] = None
    recovery_months: Annotated[float | None, Option("Months until half have recovered.", "X", 0.25, 1200)] = (
        None
    )
    recovery: Annotated[
        TableInput | None, Option("The share still affected, by months since diagnosis.", "FILE")
    ] = None
    visit_rate: Annotated[float | None, Option("Visits per affected person per month.", "X", 0, 31)] = None


@dataclass(frozen=True, kw_only=True)
class ScenarioOptions:
    heading: ClassVar[str] = "Scenarios"

    demand_change: Annotated[
        float | Sequence[float], Option("Multiply the forecast by this.", "X", 0.01, 10)
    ] = ()
    worst_winter: Annotated[bool, Option("Replay your worst winter, at today's level.")] = False
    more_slots: Annotated[
        float | Sequence[float], Option("Add this many slots per period, in all.", "N", 0.001, MAX_PEOPLE)
    ] = ()
    more_slots_from: Annotated[DateInput | None, Option("When those slots start, if not now.", "DATE")] = None
    more_slots_at: Annotated[
        Sequence[str], Option("Give those slots to this service, and not to all that need them.", "NAME")
    ] = ()
    wave: Annotated[
        DateInput | Sequence[DateInput],
        Option("Replay the drivers of 'last-winter', or from a date.", "WHEN"),
    ] = ()
    changed_risk: Annotated[
        float | Sequence[float], Option("Multiply coming infections' risk by this.", "X", 0.01, 10)
    ] = ()
    scenarios: Annotated[
        TableInput | None, Option("Your own future drivers, by scenario and date.", "FILE")
    ] = None


@dataclass(frozen=True, kw_only=True)
class StrataOptions:
    heading: ClassVar[str] = "Strata"

    strata: Annotated[Sequence[str], Option("Break down by this factor only, or 'none'.", "NAME")] = ()


@dataclass(frozen=True, kw_only=True)
class ForecastOptions(
    HubOptions,
    StrataOptions,
    ScenarioOptions,
    CaseloadOptions,
    CapacityOptions,
    ReportOptions,
    ModellingOptions,
):
    """Forecast the next six months from counts, with a report."""

    heading = "Looking back"

    origin: Annotated[DateInput | None, Option("The last period whose target is used.", "DATE")] = None
    as_of: Annotated[DateInput | None, Option("Use only what was known on this day.", "DATE")] = None
    severity: Annotated[
        TableInput | None,
        Option(
            "Predicted scores from `longcast severity predict`.", "FILE", heading=ModellingOptions.heading
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class DemoOptions(SeedOption, Options):
    """Simulate a health system of today, and forecast and plan for it."""

    default_out = "out/demo"

    announce: AnnounceHook = None


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(SeedOption, Options):
    """Write simulated records and studies, with the truth beside them."""

    today: Annotated[
        bool, Option("End last month, and add a planner's tables: counts with drivers, capacity and regions.")
    ] = False
    people: Annotated[
        int, Option("People in the records; there are as many infections.", "N", 1, 20_000_000)
    ] = 50_000
    locations: Annotated[int, Option("Sites, which differ in size and waves.", "N", 1)] = 1
    wearers: Annotated[
        int | None,
        Option(f"People in the wearables study, {USUAL_WEARERS} by default; 0 leaves it out.", "N", 0),
    ] = None
    tested: Annotated[int, Option("People in the triage study; 0 leaves it out.", "N", 0, 200_000)] = 2_000
    followed: Annotated[int, Option("People in the severity study; 0 leaves it out.", "N", 0, 200_000)] = 600
    background: Annotated[bool, Option("Add diagnoses that meet the definition by chance.")] = True
    routine_visits: Annotated[float, Option("Unrelated diagnoses a person, on average.", "X", 0, 500)] = 4
    through: Annotated[DateInput | None, Option("Cut the records after this day.", "DATE")] = None
    variant_from: Annotated[
        DateInput | None, Option("A variant changes the risk of infections from this day.", "DATE")
    ] = None
    variant_risk: Annotated[float, Option("What the variant multiplies the risk by.", "X", 0)] = 0.5
    format: Annotated[TableFormat, Option("How to write the tables.")] = "parquet"
