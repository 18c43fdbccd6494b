"""The commented run file that `longcast init` writes."""

import json
from dataclasses import Field, fields
from importlib.resources import files
from string import Template
from typing import Annotated, Any, get_args, get_origin

from longcast.options.scheduled import RunSettings

# They would hold every run to one day.
LEFT_OUT = ("origin", "as_of")
EXAMPLES: dict[str, object] = {
    "DIR": "folder",
    "DATE": "2021-10-01",
    "N": 2,
    "X": 0.5,
    "delay": "delay.json",
    "share": 0.01,
    "label": "visits",
    "week_dates": "end",
    "date_order": "dmy",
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


def _option_line(option: Field[Any]) -> str:
    kind, note = get_args(option.type)
    value = option.default
    if value in (None, ()):
        usual = f"{option.name}.csv" if note.metavar == "FILE" else EXAMPLES.get(note.metavar, note.metavar)
        example = EXAMPLES.get(option.name, usual)
        value = [example] if get_origin(kind) is tuple else example
    return f"# {f'{option.name} = {toml_value(value)}':<34} # {note.text}"


def run_file_text(name: str, counts: list[str], records: str | None, out: str) -> str:
    options = [option for option in fields(RunSettings) if option.name not in LEFT_OUT]
    return Template(files("longcast.scheduled").joinpath("template.toml").read_text("utf-8")).substitute(
        name=name,
        counts=f"{'# ' if records and not counts else ''}counts = {toml_value(counts or ['counts.csv'])}",
        records=f"{'' if records else '# '}records = {toml_value(records or 'records')}",
        out=toml_value(out),
        options="\n".join(_option_line(option) for option in options if get_origin(option.type) is Annotated),
    )
