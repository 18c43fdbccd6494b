"""Summaries from the Garmin Health API: dailies, epochs, sleeps and heart-rate variability."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from longcast._individual.devices.files import File
from longcast._individual.devices.json_files import laid_out_as, load_json, moment
from longcast._individual.devices.readings import DAY, MINUTE, RECORD, WRIST, Batch, Kind, records, sleep_log

GARMIN_MARK = re.compile(rb'"(summaryId|startTimeOffsetInSeconds)"')

_TYPES = ("dailies", "epochs", "sleeps", "hrv")
_SLEEP_STAGES = ("deepSleepDurationInSeconds", "lightSleepDurationInSeconds", "remSleepInSeconds")
_LAST_SECOND = 1 << 33


@dataclass(frozen=True, slots=True)
class _Summary:
    type: str
    activity: str
    start: int  # UTC
    offset: int
    seconds: int
    steps: float
    day_values: dict[Kind, float]
    day: int
    samples: np.ndarray | None  # rows of seconds since the start, and heart rate


@dataclass(frozen=True)
class Summaries:
    """One user's summaries in one file, by type and identifier."""

    user: str | None
    by_key: dict[object, _Summary]


def read_garmin(file: File) -> list[Summaries]:
    content = load_json(file)
    by_user: dict[str | None, dict[object, _Summary]] = {}
    with laid_out_as("Garmin Health API summaries", file):
        for type_name, fields in _typed(content):
            summaries = by_user.setdefault(str(fields["userId"]) if "userId" in fields else None, {})
            key = (type_name, fields.get("summaryId") or object())
            summaries.pop(key, None)
            summaries[key] = _summary(type_name, fields)
    return [Summaries(user, summaries) for user, summaries in by_user.items()]


def garmin_batches(files: Sequence[Summaries]) -> Iterator[Batch]:
    """Return the readings in one person's files. A later summary replaces an earlier one with its identifier."""
    summaries: dict[object, _Summary] = {}
    for file in files:
        for key, summary in file.by_key.items():
            summaries.pop(key, None)
            summaries[key] = summary
    # A day that is still filling comes again under new identifiers, each time longer.
    by_length = sorted(
        summaries.values(), key=lambda summary: 0 if summary.type == "sleeps" else summary.seconds
    )
    if latest := {(summary.type, summary.start, summary.activity): summary for summary in by_length}:
        for kind, found in _readings(list(latest.values())):
            yield Batch(kind, found, "garmin", files[0].user)


def _typed(content: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each summary with its type.

    A push names its type of summary. A pull is a bare list, whose fields have to tell.
    """
    for item in content if isinstance(content, list) else [content]:
        if "startTimeInSeconds" not in item and "calendarDate" not in item:
            yield from ((name, fields) for name in _TYPES for fields in item.get(name, []))
        elif "lastNightAvg" in item:
            yield "hrv", item
        elif any(field in item for field in (*_SLEEP_STAGES, "validation")):
            yield "sleeps", item
        elif "calendarDate" in item:
            if item.keys() & {"steps", "restingHeartRateInBeatsPerMinute", "timeOffsetHeartRateSamples"}:
                yield "dailies", item
        elif "steps" in item and not item.keys() & {"activityId", "averageSpeedInMetersPerSecond"}:
            yield "epochs", item


def _summary(type_name: str, fields: dict[str, Any]) -> _Summary:
    start, offset = int(fields["startTimeInSeconds"]), int(fields["startTimeOffsetInSeconds"])
    seconds = int(fields.get("durationInSeconds", 15 * MINUTE if type_name == "epochs" else 0))
    if not (0 <= start < _LAST_SECOND and abs(offset) < DAY and 0 <= seconds < _LAST_SECOND):
        raise ValueError(f"{start} is not a time in seconds, or its offset or duration is impossible")
    values = {
        kind: float(value) for kind, value in _day_values(type_name, fields).items() if value is not None
    }
    rates = fields.get("timeOffsetHeartRateSamples")
    return _Summary(
        type_name,
        str(fields.get("activityType")) if type_name == "epochs" else "",
        start,
        offset,
        seconds,
        float(fields.get("steps") or 0),
        values,
        moment(fields["calendarDate"]) if values else 0,
        np.array([(int(offset), round(rate or 0)) for offset, rate in rates.items()], "i4")
        if rates
        else None,
    )


def _day_values(type_name: str, fields: dict[str, Any]) -> dict[Kind, Any]:
    if type_name == "dailies":
        return {
            "day_steps": fields.get("steps"),
            "resting_hr": fields.get("restingHeartRateInBeatsPerMinute"),
        }
    if type_name == "sleeps":
        asleep = sum(fields.get(stage) or 0 for stage in _SLEEP_STAGES) or (
            fields["durationInSeconds"] - (fields.get("awakeDurationInSeconds") or 0)
        )
        breaths = [rate for rate in (fields.get("timeOffsetSleepRespiration") or {}).values() if rate > 0]
        return {"sleep_log": asleep / MINUTE, "breathing_rate": np.mean(breaths) if breaths else None}
    return {"hrv": fields.get("lastNightAvg")} if type_name == "hrv" else {}


def _readings(summaries: list[_Summary]) -> Iterator[tuple[Kind, np.ndarray]]:
    by_kind: dict[Kind, list[np.ndarray]] = {}
    steps: dict[int, tuple[float, int]] = {}
    rates = [np.empty(0, RECORD)]
    for summary in summaries:
        for kind, value in summary.day_values.items():
            start = summary.start + summary.offset
            by_kind.setdefault(kind, []).append(
                sleep_log(start, summary.day, start, start + summary.seconds, value)
                if kind == "sleep_log"
                else records(summary.day + summary.start % DAY, value)
            )
        if summary.type == "epochs":
            # Each type of activity has its own summary of the same interval.
            count, seconds = steps.get(summary.start, (0, 0))
            steps[summary.start] = (count + summary.steps, max(seconds, summary.seconds))
        if summary.samples is not None:
            times = summary.start + summary.samples[:, 0].astype("i8")
            rates.append(records(times, summary.samples[:, 1], source=WRIST))
    for kind, pieces in by_kind.items():
        yield kind, np.concatenate(pieces)
    counts, lengths = np.array(list(steps.values())).reshape(-1, 2).T
    yield "steps", _on_local_clock(records(list(steps), counts, lengths, WRIST), summaries)
    yield "heart_rate", _on_local_clock(np.concatenate(rates), summaries)


def _on_local_clock(in_utc: np.ndarray, summaries: list[_Summary]) -> np.ndarray:
    """Give each record the offset of the last summary to start, so that epochs show when clocks changed."""
    starts, offsets = np.array(sorted({(summary.start, summary.offset) for summary in summaries})).T
    changes = np.flatnonzero(np.diff(offsets, prepend=DAY))
    starts, offsets = starts[changes], offsets[changes]
    last = np.maximum(np.searchsorted(starts, in_utc["time"], "right") - 1, 0)
    in_utc["time"] += offsets[last]
    in_utc["fold"] = (last > 0) & (in_utc["time"] < starts[last] + offsets[last - 1])
    return in_utc
