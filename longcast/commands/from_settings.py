"""Give a command the options of a settings class, so that they are defined once."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from longcast._core.errors import InputError
from longcast.options.forecast import Settings

_COMMON = {
    "counts": Annotated[list[Path] | None, typer.Argument(help="Counts tables: CSV, TSV, Excel or Parquet.")],
    "out": Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write to.")],
    "config": Annotated[Path | None, typer.Option(metavar="FILE", help="A run file; options override it.")],
}


def _option(name: str, hint: Any, default: object) -> Any:
    kind, note = get_args(hint)
    text = note.text
    if get_origin(kind) is tuple:
        item = get_args(kind)[0]
        kind, text = list[str if item is Any else item], f"{text} Repeatable."  # type: ignore[misc]
    elif kind is Any:
        kind = str
    elif default:
        text = f"{text} Default: {default}."
    return Annotated[
        kind | None, typer.Option(f"--{name.replace('_', '-')}", metavar=note.metavar, help=text)
    ]


def with_options_of(kind: type[Settings]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The command receives `counts`, `out`, `config` and only the options that were given, as keywords."""
    hints = _COMMON | {
        field.name: _option(field.name, field.type, field.default)
        for field in fields(kind)
        if get_origin(field.type) is Annotated
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def run(**options: Any) -> None:
            given = {name: value for name, value in options.items() if value is not None and value != []}
            if not given.keys() & {"out", "hub"} and not ("config" in given and _names_out(given["config"])):
                raise InputError("Say where to write the results, with --out DIR or `out` in the run file.")
            command(**given)

        run.__name__, run.__doc__, run.__annotations__ = command.__name__, command.__doc__, hints
        run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
                for name, hint in hints.items()
            ]
        )
        return run

    return decorate


def _names_out(config: Path) -> bool:
    from longcast.options.run_file import read_run_file

    return "out" in read_run_file(config)
