"""What a later run reads back from a run folder. Every later release must still read each format."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pydantic

from longcast._core import calendar
from longcast._core.errors import InputError
from longcast._core.options import CountsOptions, ParseOptions, as_tuple
from longcast._core.tables import Column, Schema, TableReader
from longcast._forecasting.issued import Issued
from longcast.options.common import specs

RUN_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:_(\d+))?")
FORMAT_VERSION = 2
ROWS = "rows.parquet"
UNMASKED = "unmasked"  # beside the runs, so that it stays out of what `after` publishes


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The part of run.json that only scheduled runs have."""

    name: str  # of the folder
    number: int  # orders the runs, whatever the clock did
    run_file: str  # relative to the folder that holds the runs
    fingerprint: str  # of the inputs, the settings and the release
    reading: str  # see `reading_key`
    holds_through: date  # the last day on which the same inputs give the same report
    forecast: Issued
    series: list[str]  # the columns of counts.csv
    problems: list[str]
    shrunk: bool  # a feed had lost data that an earlier run had
    files: list[str] = field(default_factory=list)
    masked: bool = False  # its counts come from health records


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    record: dict[str, Any] = field(repr=False)
    schedule: Schedule = field(repr=False)

    @classmethod
    def open(cls, folder: Path) -> "StoredRun | None":
        """Read a run's record. None unless `longcast run` made this folder, under this name."""
        if not RUN_NAME.fullmatch(folder.name) or folder.is_symlink():
            return None
        try:
            record = json.loads((folder / "run.json").read_bytes())
            if record["command"] != "run":
                return None
            if record["format_version"] <= FORMAT_VERSION:
                schedule = pydantic.TypeAdapter(Schedule).validate_python(record["schedule"])
                if record["format_version"] == 1:
                    schedule = replace(
                        schedule, reading=reading_key(record["settings"], input_hashes(record))
                    )
                return cls(folder, record, schedule) if schedule.name == folder.name else None
        except (OSError, ValueError, LookupError, TypeError):
            return None
        raise InputError(
            f"{folder} has format version {record['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Longcast, or choose another `out`."
        )

    def stands(self, fingerprint: str, day: date) -> bool:
        """Say whether a run on that day would only repeat this one. It would not once a feed has gone stale."""
        schedule = self.schedule
        return (
            schedule.forecast.as_of <= day <= schedule.holds_through
            and schedule.fingerprint == fingerprint
            and all((self.folder / name).is_file() for name in schedule.files)
        )

    @cached_property
    def issued(self) -> list[Issued] | None:
        """The forecasts up to and including this run's, one for each origin; None if they are lost."""
        try:
            return pydantic.TypeAdapter(list[Issued]).validate_json(
                (self.folder / "issued.json").read_bytes()
            )
        except (OSError, ValueError):
            return None

    @property
    def unmasked(self) -> Path:
        """The folder of its recorded counts: its own, unless they come from health records."""
        return self.folder.parent / UNMASKED / self.folder.name if self.schedule.masked else self.folder

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """The source rows that it read, or None if they are lost. That must not stop every later run."""
        try:
            return (
                self._rows_of_counts()
                if self.record["format_version"] == 1
                else pd.read_parquet(self.unmasked / ROWS)
            )
        except (OSError, ValueError):
            return None

    def _rows_of_counts(self) -> pd.DataFrame:
        """Version 1 kept only the counts by period."""
        numbers = [Column(name, "number", blanks=True) for name in self.schedule.series]
        schema = Schema("counts", (Column("date", "date"), Column("location"), *numbers))
        table = TableReader(self.folder / "counts.csv", schema, ParseOptions(decimal="point")).read()
        return period_rows(table, self.schedule.forecast.frequency)


def period_rows(counts: pd.DataFrame, frequency: str) -> pd.DataFrame:
    """Turn a counts table into source rows, one for each known period."""
    rows = counts.melt(["date", "location"], var_name="series", value_name="_value").dropna()
    periods = pd.PeriodIndex(rows.pop("date"), freq=frequency)
    days = {"start": calendar.first_days(periods), "end": calendar.last_days(periods)}
    return rows.rename(columns={"_value": "value"}).assign(**days, file=0, half_width=0.0)


def reading_key(settings: Mapping[str, Any], hashes: Mapping[str, str]) -> str:
    """Spell the settings that decide what the counts mean. A file's hash stands for its path, so a job can move."""

    def plain(value: object) -> list[str]:
        return [hashes.get(str(one), str(one)) for one in as_tuple(value) if one is not None]

    known = specs(CountsOptions)
    chosen = {
        key: plain(settings[key])
        for key in known
        if plain(settings.get(key, known[key].default)) != plain(known[key].default)
    }
    return json.dumps(
        [chosen, {key: plain(value) for key, value in settings["cohort"].items()}], sort_keys=True
    )


def read_forecast_table(folder: Path) -> pd.DataFrame:
    figures = ("median", "mean", "lower_50", "upper_50", "lower_90", "upper_90")
    keys = (*map(Column, ("model_id", "location", "target")), Column("horizon", "number"))
    schema = Schema(
        "forecast", (*keys, Column("target_end_date", "date"), *(Column(name, "number") for name in figures))
    )
    rows = TableReader(folder / "forecast.csv", schema, ParseOptions(decimal="point")).read()
    return rows.astype({"horizon": int}).reset_index(drop=True)


def input_hashes(record: dict[str, Any]) -> dict[str, str]:
    return {file["path"]: file["sha256"] for file in record["inputs"]}


def content_of(record: dict[str, Any], key: str) -> str | None:
    """Return the hash of the file that a setting of run.json names."""
    return input_hashes(record).get(str(record["settings"][key]))
