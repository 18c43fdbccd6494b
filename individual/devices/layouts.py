"""The exports that are tables, and which column holds what."""

import re
from dataclasses import dataclass
from typing import Literal

from longcast._individual.devices.names import FITABASE_NAME
from longcast._individual.devices.readings import AVERAGED, Kind


@dataclass(frozen=True)
class Layout:
    device: str  # empty where a column or the file's name has to tell
    time: str
    values: dict[str, Kind]  # by header; the first must be there
    clock: Literal["time", "utc_time", "date"] = "time"
    file_name: str = ""  # a pattern, for formats whose headers are too plain to go by
    end: str = ""
    time_of_day: tuple[str, ...] = ()  # where those of `time` and `end` have columns of their own
    source: int | None = None
    month_first: bool = False
    stray_text: bool = False  # its publisher leaves error messages among the rows
    needs: tuple[str, ...] = ()  # further headers that mark it

    @property
    def headers(self) -> list[str]:
        return list(
            filter(None, [self.time, self.end, *self.time_of_day, *self.needs, next(iter(self.values))])
        )

    def is_named(self, name: str) -> bool:
        return bool(self.file_name and re.match(self.file_name, name, re.IGNORECASE))


PERSON_HEADERS = ("person_id", "Id", "user", "user_code")
SOURCE_HEADERS = ("data source", "device", "src_id")

_DATED = r"_\d{4}-\d\d-\d\d"


def _takeout_daily(file_name: str, header: str, kind: Kind) -> Layout:
    # Midnight UTC is the label of a day here, and is not converted.
    return Layout("fitbit", "timestamp", {header: kind}, "date", file_name)


def _fitabase(
    name: str,
    time: str,
    values: dict[str, Kind],
    clock: Literal["time", "date"] = "time",
    source: int | None = None,
) -> Layout:
    return Layout("fitbit", time, values, clock, FITABASE_NAME.format(name), source=source, month_first=True)


TAKEOUT = (
    Layout("fitbit", "timestamp", {"beats per minute": "heart_rate"}, "utc_time", f"heart_rate{_DATED}"),
    Layout("fitbit", "timestamp", {"steps": "steps"}, "utc_time", f"steps{_DATED}"),
    _takeout_daily(r"daily_resting_heart_rate(?!_readme)", "beats per minute", "resting_hr"),
    _takeout_daily(
        r"daily_heart_rate_variability(?!_readme)", "average heart rate variability milliseconds", "hrv"
    ),
    _takeout_daily(r"daily_respiratory_rate(?!_readme)", "breaths per minute", "breathing_rate"),
    _takeout_daily(r"Daily Heart Rate Variability Summary - \d", "rmssd", "hrv"),
    _takeout_daily(r"Daily Respiratory Rate Summary - \d", "daily_respiratory_rate", "breathing_rate"),
)
FITABASE = (
    _fitabase("heartrate_seconds", "Time", {"Value": "heart_rate"}),
    _fitabase("heartrate_1min", "Time", {"Value": "heart_rate"}, source=AVERAGED),
    _fitabase("minuteStepsNarrow", "ActivityMinute", {"Steps": "steps"}),
    _fitabase("dailySteps", "ActivityDay", {"StepTotal": "day_steps"}, "date"),
    _fitabase(
        "dailyActivity", "ActivityDate", {"TotalSteps": "day_steps", "RestingHeartRate": "resting_hr"}, "date"
    ),
    _fitabase("dailyRestingHeartRate", "ActivityDate", {"RestingHeartRate": "resting_hr"}, "date"),
    _fitabase("sleepDay", "SleepDay", {"TotalMinutesAsleep": "day_sleep_minutes"}, "date"),
    # The same nights by another method, which only fill gaps.
    _fitabase("sleepStagesDay", "SleepDay", {"TotalMinutesAsleep": "day_sleep_minutes"}, "date", AVERAGED),
)
ALL_OF_US = (
    Layout("fitbit", "datetime", {"heart_rate_value": "heart_rate"}),
    Layout("fitbit", "datetime", {"steps": "steps"}, needs=("person_id",)),
    Layout("fitbit", "date", {"steps": "day_steps"}, "date", needs=("person_id",)),
    Layout("fitbit", "sleep_date", {"minute_asleep": "sleep_minutes"}, "date"),
)
MYPHD = (
    Layout("", "datetime", {"heartrate": "heart_rate"}, stray_text=True),
    Layout("", "datetime", {"steps": "steps"}, stray_text=True),
    Layout("", "start_datetime", {"steps": "steps"}, end="end_datetime", stray_text=True),
    Layout("", "Start_Date", {"Steps": "steps"}, end="End_Date", time_of_day=("Start_Time", "End_Time")),
    Layout("", "Start_Date", {"Heartrate": "heart_rate"}, time_of_day=("Start_Time",)),
    Layout("", "Start_Date", {"Value": "heart_rate"}, time_of_day=("Start_Time",)),
)
WELLTORY = (Layout("", "day", {"steps_count": "day_steps", "resting_pulse": "resting_hr"}, "date"),)

LAYOUTS = (*TAKEOUT, *FITABASE, *ALL_OF_US, *MYPHD, *WELLTORY)
