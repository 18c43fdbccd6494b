"""Write reference/options.md from the code: `make docs`."""

import inspect
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args, get_origin

import longcast
from longcast._core.caller import flag
from longcast._core.options import as_tuple
from longcast.cli.app import COMMANDS
from longcast.options.common import Options, OptionSpec, specs

PAGE = Path(__file__).parent / "reference" / "options.md"
OPENING = """\
# Functions and options

`make docs` writes this page from the code.

Each command is a Python function. Each option is a keyword of that function, with underscores for hyphens:
`--first-origin 2026-01` is `first_origin="2026-01"`. The options of `forecast`, `backtest` and `compare` are also the
keys of a run file. An option that repeats takes a list. In Python, a `FILE` may be a DataFrame or an earlier result.

Every function but `init` returns a result with these members. Bad input raises `longcast.InputError`.

| Member | Content |
|---|---|
| `headline` | The main finding, in a sentence |
| `notes`, `problems` | Lists of text: what to know, and what is missing. With any problem, the command exits with 3 |
| `tables` | Each table as a DataFrame, by the name of its file |
| `report` | The report, which a notebook shows when it displays the result |
| `write(folder)` | Writes what the command writes |
"""


def row(spec: OptionSpec, kind: type[Options]) -> str:
    choices = get_args(spec.kinds[0]) if get_origin(spec.kinds[0]) is Literal else ()
    value = spec.option.metavar or "\\|".join(map(str, choices))
    name = spec.name.upper() if spec.is_positional else f"{flag(spec.name)} {value}".strip()
    name = f"`{name}`" if spec.option.on_command_line else f"`{spec.name}=`, not on the command line"
    default = kind.default_out if spec.name == "out" else spec.default
    shown = "required" if spec.is_required else ", ".join(map(str, as_tuple(default))) if default else ""
    return f"| {name} | {spec.description}{' Repeats.' if spec.is_repeatable else ''} | {shown} |"


def section(name: str, kind: type[Options], first_seen: dict[str, str]) -> Iterator[str]:
    function, command = getattr(longcast, name), name.replace("_", " ")
    yield f"\n## {command}\n\n{inspect.getdoc(function).partition('Args:')[0].strip()}"
    yield f"\n`longcast.{name}` returns a `{inspect.signature(function).return_annotation.__name__}`."
    for heading, group in groupby(
        specs(kind).values(),
        lambda spec: "Argument" if spec.is_positional else spec.heading or "Other options",
    ):
        table = "\n".join(row(spec, kind) for spec in group)
        earlier = first_seen.setdefault(table, command)
        if earlier != command and table.count("\n") > 2:
            yield f"\n**{heading}:** as for [{earlier}](#{earlier.replace(' ', '-')})."
        else:
            yield f"\n| {heading} | Meaning | Default |\n|---|---|---|\n{table}"


def reference() -> str:
    first_seen: dict[str, str] = {}
    functions = (item for group in COMMANDS.values() for item in group.items())
    parts = (part for name, kind in functions for part in section(name, kind, first_seen))
    return OPENING + "\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
