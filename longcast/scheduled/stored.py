"""What a later run reads back from a run folder. Every later release must still read each format."""

import json
import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from longcast._core.counts import Counts
from longcast._core.errors import InputError
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Schema, TableReader
from longcast._forecasting.issued import Issued
from longcast.output.folder import write_csv, write_json
from longcast.output.run_record import FORMAT_VERSION

RUN_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:_(\d+))?")
LATENESS = ("expected_growth", "growth_spread")


@dataclass(frozen=True)
class Schedule:
    """The part of run.json that only scheduled runs have."""

    name: str  # of the folder
    number: int  # orders the runs, whatever the clock did
    run_file: str  # relative to the folder that holds the runs
    fingerprint: str  # of the inputs, the settings and the release
    reading: str  # of the settings that decide what the counts mean
    holds_through: date  # the last day on which the same inputs give the same report
    forecast: Issued
    series: list[str]  # the columns of counts.csv
    problems: list[str]
    shrunk: bool  # a feed had lost data that an earlier run had
    files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    record: dict[str, Any] = field(repr=False)
    schedule: Schedule = field(repr=False)

    @classmethod
    def open(cls, folder: Path) -> "StoredRun | None":
        """None unless `longcast run` made this folder, under this name."""
        if not RUN_NAME.fullmatch(folder.name) or folder.is_symlink():
            return None
        try:
            record = json.loads((folder / "run.json").read_bytes())
            if record["command"] != "run":
                return None
            if record["format_version"] <= FORMAT_VERSION:
                schedule = pydantic.TypeAdapter(Schedule).validate_python(record["schedule"])
                return cls(folder, record, schedule) if schedule.name == folder.name else None
        except (OSError, ValueError, LookupError, TypeError):
            return None
        raise InputError(
            f"{folder} has format version {record['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Longcast, or choose another `out`."
        )

    def stands(self, fingerprint: str, day: date) -> bool:
        """Whether a run on that day would only repeat this one. It would not once a feed has gone stale."""
        schedule = self.schedule
        return (
            schedule.forecast.as_of <= day <= schedule.holds_through
            and schedule.fingerprint == fingerprint
            and all((self.folder / name).is_file() for name in schedule.files)
        )

    def issued(self) -> list[Issued]:
        """The forecasts up to and including this run's, one for each origin."""
        try:
            return pydantic.TypeAdapter(list[Issued]).validate_json(
                (self.folder / "issued.json").read_bytes()
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{self.folder / 'issued.json'} can't be read.") from error

    def counts(self) -> Counts:
        """The counts as this run took them."""
        numbers = [Column(name, "number", blanks=True) for name in self.schedule.series]
        lateness = [Column(name, "number", optional=True) for name in LATENESS]
        schema = Schema("counts", (Column("date", "date"), Column("location"), *numbers, *lateness))
        rows = TableReader(self.folder / "counts.csv", schema, ParseOptions(decimal="point")).read()
        dated = pd.PeriodIndex(rows["date"], freq=self.schedule.forecast.frequency)
        periods = pd.period_range(dated.min(), dated.max())
        places, locations = pd.factorize(rows["location"])

        def grid(name: str) -> np.ndarray:
            values = np.full((len(locations), len(periods)), np.nan)
            values[places, periods.get_indexer(dated)] = rows.get(name, 0)
            return values

        series = {name: grid(name) for name in self.schedule.series}
        growth, spread = map(grid, LATENESS)
        return Counts(periods, tuple(locations), series, {}, growth, spread)


def write_for_later(folder: Path, counts: Counts, issued: list[Issued]) -> None:
    grids = (np.nan_to_num(grid).ravel() for grid in (counts.growth, counts.growth_spread))
    lateness = dict(zip(LATENESS, grids, strict=True)) if counts.growth.any() else {}
    write_csv(counts.frame().assign(**lateness), folder / "counts.csv")
    write_json([vars(forecast) for forecast in issued], folder / "issued.json")


def read_forecast_table(folder: Path) -> pd.DataFrame:
    figures = ("median", "mean", "lower_50", "upper_50", "lower_90", "upper_90")
    keys = (*map(Column, ("model_id", "location", "target")), Column("horizon", "number"))
    schema = Schema(
        "forecast", (*keys, Column("target_end_date", "date"), *(Column(name, "number") for name in figures))
    )
    rows = TableReader(folder / "forecast.csv", schema, ParseOptions(decimal="point")).read()
    return rows.astype({"horizon": int}).reset_index(drop=True)


def content_of(record: dict[str, Any], key: str) -> str | None:
    """The hash of the file that a setting of run.json names."""
    hashes = {file["path"]: file["sha256"] for file in record["inputs"]}
    return hashes.get(str(record["settings"][key]))


def aligned(counts: Counts, values: np.ndarray, like: Counts) -> np.ndarray:
    """`values` (location × period, as in `counts`) on the locations and periods of `like`."""
    frame = pd.DataFrame(values, counts.locations, counts.periods)
    return frame.reindex(index=like.locations, columns=like.periods).to_numpy()
