"""Fitbit's JSON: Google Takeout, in UTC, and answers of the Web API, in local time."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longcast._individual.devices.files import File
from longcast._individual.devices.json_files import laid_out_as, load_json, moment
from longcast._individual.devices.readings import (
    DAY,
    HOUR,
    MINUTE,
    WRIST,
    Batch,
    Context,
    Kind,
    epoch_seconds,
    on_local_clock,
    records,
    sleep_log,
)

TAKEOUT_NAME = re.compile(r"(?i)(heart_rate|steps|resting_heart_rate|sleep)-\d{4}-\d\d-\d\d.*\.json")
WEB_API_MARK = re.compile(rb'"activities-(heart|steps)|"dateOfSleep"|"dailyRmssd"|"breathingRate"')

_DAILY_FIELDS: dict[str, tuple[Kind, str]] = {
    "activities-heart": ("resting_hr", "restingHeartRate"),
    "hrv": ("hrv", "dailyRmssd"),
    "br": ("breathing_rate", "breathingRate"),
}
_INTRADAY: dict[str, Kind] = {"activities-heart": "heart_rate", "activities-steps": "steps"}


def read_takeout(file: File, context: Context) -> Iterator[Batch]:
    stream = file.name.lower().partition("-")[0]
    rows = load_json(file)
    with laid_out_as("Fitbit Takeout", file):
        times = _month_first(pa.array([row["dateTime"] for row in rows], pa.string()))
        if stream == "resting_heart_rate":
            # These times are labels of days, so they stay as they are.
            yield Batch("resting_hr", records(times, [row["value"]["value"] for row in rows]), "fitbit")
            return
        is_heart = stream == "heart_rate"
        values = [row["value"]["bpm"] for row in rows] if is_heart else [float(row["value"]) for row in rows]
        found = on_local_clock(records(times, values, source=WRIST), context.needed_zone(str(file)))
        yield Batch("heart_rate" if is_heart else "steps", found, "fitbit")


def _month_first(texts: pa.Array) -> np.ndarray:
    if texts.null_count:
        raise KeyError("dateTime")
    long_year = len(texts) and re.match(r"\d+/\d+/\d{4}", texts[0].as_py())
    return epoch_seconds(pc.strptime(texts, f"%m/%d/%{'Y' if long_year else 'y'} %H:%M:%S", "s"))


def _sleep(log: dict[str, Any]) -> Batch:
    day, minutes = moment(log["dateOfSleep"]), float(log["minutesAsleep"])
    start = moment(log["startTime"]) if "startTime" in log else day
    # Older answers give no end.
    end = moment(log["endTime"]) if "endTime" in log else start + int(log.get("timeInBed", minutes) * MINUTE)
    return Batch("sleep_log", sleep_log(log.get("logId", start), day, start, end, minutes), "fitbit")


def read_web_api(file: File) -> Iterator[Batch]:
    """Read answers of the Web API, or a Takeout's sleep logs, which are the same."""
    content = load_json(file)
    with laid_out_as("an answer of the Fitbit Web API", file):
        for answer in content if isinstance(content, list) else [content]:
            yield from map(_sleep, [answer] if "dateOfSleep" in answer else answer.get("sleep", []))
            yield from _daily_values(answer)
            for key, kind in _INTRADAY.items():
                if f"{key}-intraday" in answer:
                    yield Batch(kind, _intraday(answer[key], answer[f"{key}-intraday"]), "fitbit")


def _daily_values(answer: dict[str, Any]) -> Iterator[Batch]:
    def batch(kind: Kind, values: dict[str, Any]) -> Batch:
        return Batch(
            kind, records(list(map(moment, values)), [float(value) for value in values.values()]), "fitbit"
        )

    yield batch("day_steps", {day["dateTime"]: day["value"] for day in answer.get("activities-steps", [])})
    for key, (kind, field) in _DAILY_FIELDS.items():
        # Asked for part of a day, the API puts a mean heart rate where the summary would be.
        days = [day for day in answer.get(key, []) if isinstance(day.get("value"), dict)]
        yield batch(kind, {day["dateTime"]: day["value"][field] for day in days if field in day["value"]})


def _intraday(days: list[dict[str, Any]], series: dict[str, Any]) -> np.ndarray:
    rows = series["dataset"]
    clocks = np.array([f"1970-01-01T{row['time']}" for row in rows], "datetime64[s]").astype("i8")
    # A request can run over midnight, which shows only as the clock going far back.
    day_number = np.cumsum(np.diff(clocks, prepend=0) < -HOUR)
    if len(days) > 1 and len(rows) and day_number[-1] + 1 != len(days):
        raise ValueError("it has several dates, and its times don't show which is theirs")
    first_day = moment(days[0]["dateTime"])
    seconds = series.get("datasetInterval", 1) * MINUTE if series.get("datasetType") == "minute" else 0
    return records(
        first_day + day_number * DAY + clocks, [float(row["value"]) for row in rows], seconds, WRIST
    )
