"""The export that a Garmin wearer downloads from their account: a row of JSON for each day and night."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

from longcast._individual.devices.files import File
from longcast._individual.devices.json_files import laid_out_as, load_json, moment
from longcast._individual.devices.readings import MINUTE, Batch, Context, Kind, records, sleep_log

ACCOUNT_NAME = re.compile(r"(?i)(UDSFile.*|(.*_(?P<account>\d+)_|.*)(sleepData|healthStatusData))\.json")

_SLEEP_STAGES = ("deepSleepSeconds", "lightSleepSeconds", "remSleepSeconds")


def read_garmin_account(file: File, context: Context) -> Iterator[Batch]:
    rows = load_json(file)
    named = ACCOUNT_NAME.fullmatch(file.name)
    with laid_out_as("a Garmin account's export", file):
        # `restingHeartRate` is the mean of seven days, wherever the day's own rate is given too.
        has_own_rate = any("currentDayRestingHeartRate" in row for row in rows)
        resting = "currentDayRestingHeartRate" if has_own_rate else "restingHeartRate"
        for row in rows:
            account = str(row.get("userProfilePK") or (named and named["account"]) or "") or None
            for nap in row.get("napList") or []:
                yield Batch(
                    "sleep_log", _sleep(row | nap, "nap", nap["napTimeSec"]), "garmin", account=account
                )
            # A night without stages is the window that the wearer set, and no measurement.
            if asleep := sum(row.get(stage) or 0 for stage in _SLEEP_STAGES):
                yield Batch("sleep_log", _sleep(row, "sleep", asleep), "garmin", account=account)
            values: dict[Kind, Any] = {
                "day_steps": row.get("totalSteps"),
                "resting_hr": row.get(resting),
                "breathing_rate": row.get("averageRespiration"),
                "hrv": next(
                    (one.get("value") for one in row.get("metrics") or [] if one["type"] == "HRV"), None
                ),
            }
            for kind, value in values.items():
                if value is not None:
                    yield Batch(kind, records(_day(row), float(value)), "garmin", account=account)
    context.notices.note(
        "A Garmin account's export gives daily values. Its heart rate through the day is in FIT files, which are "
        "not read, so it serves triage and severity but not risk."
    )


def _day(row: dict[str, Any]) -> int:
    day = row["calendarDate"]
    if isinstance(day, dict):  # in older exports: {"date": "Jan 5, 2023 12:00:00 AM"}
        day = datetime.strptime(" ".join(day["date"].split()[:3]), "%b %d, %Y").isoformat()
    return moment(day)


def _sleep(row: dict[str, Any], prefix: str, seconds: float) -> np.ndarray:
    day, start, end = _day(row), row.get(f"{prefix}StartTimestampGMT"), row.get(f"{prefix}EndTimestampGMT")
    first, last = (moment(start), moment(end)) if start and end else (day, day)
    return sleep_log(start or seconds, day, first, last, seconds / MINUTE)
