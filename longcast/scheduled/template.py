"""The commented run file that `longcast init` writes."""

import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Literal, get_args, get_origin

from longcast.options.common import OptionSpec, specs
from longcast.options.forecast import ForecastOptions
from longcast.options.scheduled import ScheduleOptions

# The first two would hold every run to one day.
LEFT_OUT = {"origin", "as_of", "counts", "out", "config", "max_age_days"}
EXAMPLES: dict[str, object] = {
    "driver": "admissions",
    "missing": -999,
    "suppressed": -1,
    "fiscal_year_start": "April",
    "demand_change": 1.3,
    "longest_wait": 18,
    "delay": "delay.json",
    "share": 0.01,
    "label": "visits",
    "decimal": "comma",
    "wave": "last-winter",
    "slots": 120,
    "waiting": 300,
    "affected": 2500,
    "recovery_months": 12,
}


def toml_value(value: object) -> str:
    """JSON's text, numbers, switches and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)


def _example(spec: OptionSpec) -> object:
    kind, metavar = spec.kinds[0], spec.option.metavar or ""
    if get_origin(kind) is Literal:
        return get_args(kind)[0]
    if kind in (int, float):
        return 0.5 if metavar == "X" else 2
    return {"FILE": f"{spec.name}.csv", "DIR": "folder", "DATE": "2026-10-01"}.get(metavar, metavar)


def _option_line(spec: OptionSpec) -> str:
    value = spec.default
    if value in (None, ()):
        example = EXAMPLES.get(spec.name) or _example(spec)
        value = [example] if spec.is_repeatable else example
    return f"# {f'{spec.name} = {toml_value(value)}':<34} # {spec.option.text}"


def run_file_text(
    name: str, counts: list[str], records: str | None, out: str, reading: Mapping[str, object]
) -> str:
    keys = specs(ForecastOptions).keys() - LEFT_OUT - reading.keys()
    options = [
        spec for spec in specs(ScheduleOptions).values() if spec.name in keys and spec.option.on_command_line
    ]
    return Template(files("longcast.scheduled").joinpath("template.toml").read_text("utf-8")).substitute(
        name=name,
        counts=f"{'# ' if records and not counts else ''}counts = {toml_value(counts or ['counts.csv'])}",
        records=f"{'' if records else '# '}records = {toml_value(records or 'records')}",
        out=toml_value(out),
        reading="".join(f"{key} = {toml_value(value)}\n" for key, value in reading.items()),
        options="\n".join(map(_option_line, options)),
    )
