"""The commented run file that `longcast init` writes."""

import json
from importlib.resources import files
from string import Template
from typing import Literal, get_args, get_origin

from longcast.options.common import OptionSpec, specs
from longcast.options.forecast import ForecastOptions
from longcast.options.scheduled import ScheduleOptions

# The first two would hold every run to one day.
LEFT_OUT = {"origin", "as_of", "counts", "out", "config", "max_age_days"}
EXAMPLES: dict[str, object] = {
    "DIR": "folder",
    "DATE": "2021-10-01",
    "N": 2,
    "X": 0.5,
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


def _option_line(spec: OptionSpec) -> str:
    value, metavar = spec.default, spec.option.metavar or ""
    if value in (None, ()):
        usual = f"{spec.name}.csv" if metavar == "FILE" else EXAMPLES.get(metavar, metavar)
        choices = get_args(spec.kinds[0]) if get_origin(spec.kinds[0]) is Literal else [usual]
        example = EXAMPLES.get(spec.name, choices[0])
        value = [example] if spec.is_repeatable else example
    return f"# {f'{spec.name} = {toml_value(value)}':<34} # {spec.option.text}"


def run_file_text(name: str, counts: list[str], records: str | None, out: str) -> str:
    keys = specs(ForecastOptions).keys() - LEFT_OUT
    options = [
        spec for spec in specs(ScheduleOptions).values() if spec.name in keys and spec.option.on_command_line
    ]
    return Template(files("longcast.scheduled").joinpath("template.toml").read_text("utf-8")).substitute(
        name=name,
        counts=f"{'# ' if records and not counts else ''}counts = {toml_value(counts or ['counts.csv'])}",
        records=f"{'' if records else '# '}records = {toml_value(records or 'records')}",
        out=toml_value(out),
        options="\n".join(map(_option_line, options)),
    )
