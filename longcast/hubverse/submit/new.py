"""The config of a hub that Longcast starts. It lists years of rounds, so that it never has to change."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.calendar import PERIODS_PER_YEAR
from longcast._core.masking import is_small
from longcast._forecasting.forecast import LEVELS
from longcast.hubverse.submit.config import ADMIN, OWN_COLUMN, TASKS
from longcast.options.modelling import MAX_HORIZON
from longcast.pipeline.run import ForecastRun
from longcast.planning.areas import Area

SCHEMAS = "https://raw.githubusercontent.com/hubverse-org/schemas/main/v6.0.0"
METADATA_SCHEMA = Path("hub-config", "model-metadata-schema.json")
TARGET_DATA = Path("target-data", "time-series.csv")
YEARS_BEFORE, YEARS_AFTER = 5, 15
SAMPLES = 100
DAYS_TO_SUBMIT = 90


def _optional(values: Sequence[object]) -> dict[str, object]:
    return {"required": None, "optional": list(values)}


def _model_task(target: str, run: ForecastRun, locations: Sequence[str]) -> dict[str, Any]:
    options, origin = run.options, run.panel.origin
    year, longest = PERIODS_PER_YEAR[options.period], MAX_HORIZON
    periods = pd.period_range(origin - YEARS_BEFORE * year, origin + YEARS_AFTER * year + longest)
    days, value = calendar.last_days(periods).astype(str).tolist(), {"type": "double", "minimum": 0}
    kinds: dict[str, object] = {
        "quantile": {"output_type_id": {"required": LEVELS.tolist()}, "value": value, "is_required": True}
    }
    if target == "incident":
        rule = {"type": "integer", "min_samples_per_task": SAMPLES, "max_samples_per_task": SAMPLES}
        joint = {"compound_taskid_set": ["reference_date", "target"]}
        kinds["sample"] = {"output_type_id_params": rule | joint, "value": value, "is_required": False}
    span = f"per {options.period}" if target == "incident" else "from horizon 1 to this one"
    return {
        "task_ids": {
            "reference_date": _optional(days[:-longest]),
            "target": _optional([target]),
            "horizon": _optional(range(1, longest + 1)),
            "target_end_date": _optional(days[1:]),
            "location": _optional(locations),
        },
        "output_type": kinds,
        "target_metadata": [
            {
                "target_id": target,
                "target_name": f"{options.noun[:60]} {span}",
                "target_units": str(run.kind),
                "target_keys": {"target": target},
                "target_type": "discrete" if run.kind.is_count else "continuous",
                "is_step_ahead": True,
                "time_unit": options.period,
                "additional_metadata": {OWN_COLUMN: options.target},
            }
        ],
    }


def config_files(run: ForecastRun, locations: Sequence[str]) -> dict[Path, object]:
    admin = {
        "schema_version": f"{SCHEMAS}/admin-schema.json",
        "name": f"Forecasts of {run.noun}",
        "maintainer": "unnamed",
        "contact": {},
        "repository": {"host": "github", "owner": "unnamed", "name": "unnamed"},
        # In a CSV file such a name gets an apostrophe, and would no longer match tasks.json.
        "file_format": ["parquet" if any(name[0] in "=+-@" for name in locations) else "csv"],
        "timezone": "Europe/London",
    }
    only_round = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": [_model_task(target, run, locations) for target in run.primary_forecast.targets],
        "submissions_due": {"relative_to": "reference_date", "start": 0, "end": DAYS_TO_SUBMIT},
    }
    tasks = {
        "schema_version": f"{SCHEMAS}/tasks-schema.json",
        "rounds": [only_round],
        "derived_task_ids": ["target_end_date"],
    }
    names = {name: {"type": "string", "pattern": "^[A-Za-z0-9_]+$"} for name in ("team_abbr", "model_abbr")}
    metadata = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Model metadata",
        "type": "object",
        "properties": names,
        "required": list(names),
    }
    return {ADMIN: admin, METADATA_SCHEMA: metadata, TASKS: tasks}


def target_data(run: ForecastRun, areas: Mapping[str, Area]) -> pd.DataFrame:
    """Return each area's settled counts, as the hub's time series. Small counts from records are left out."""
    counts = run.panel.counts if run.options.as_of else run.task.counts()
    outcomes = run.task.outcomes(counts)
    outcomes = np.where(is_small(outcomes) & run.from_records, np.nan, outcomes)
    rows = {name: row for row, name in enumerate(counts.locations)}
    whole = {name: area for name, area in areas.items() if rows.keys() >= set(area.members)}
    sums = [outcomes[[rows[member] for member in area.members]].sum(axis=0) for area in whole.values()]
    days = calendar.last_days(counts.periods).astype("datetime64[ns]")
    keys = pd.MultiIndex.from_product([list(whole), days], names=["location", "target_end_date"])
    return keys.to_frame(index=False).assign(target="incident", observation=np.ravel(sums)).dropna()
