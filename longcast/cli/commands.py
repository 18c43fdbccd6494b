"""Make a command from an options class: it calls the Python function of the same name, and shows the result."""

import inspect
import logging
import shlex
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import typer

import longcast
from longcast._core.caller import flag
from longcast._core.errors import InputError
from longcast._core.options import as_tuple
from longcast.cli import terminal
from longcast.options.common import Options, OptionSpec, specs


def make_command(function: str, kind: type[Options], with_options: bool = True) -> Callable[..., None]:
    """Return the command for `longcast.<function>`, which is imported only when the command runs."""

    def command(**values: Any) -> None:
        given = {name: value for name, value in values.items() if value is not None and value != []}
        _run(function, kind, given)

    known = specs(kind).values() if with_options else ()
    parameters = [_parameter(spec, kind) for spec in known if spec.option.on_command_line]
    command.__doc__ = kind.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def _parameter(spec: OptionSpec, kind: type[Options]) -> inspect.Parameter:
    """Describe an option to Typer. Its default is None, so that only what was typed overrides a run file."""
    first, metavar, text = spec.kinds[0], spec.option.metavar, spec.description
    hint = first if first in (int, float, bool) or get_origin(first) is Literal else str
    if metavar in ("FILE", "DIR"):
        hint = Path
    if spec.is_repeatable:
        hint = list[hint if get_origin(hint) is None else str]  # type: ignore[misc]
        text += "" if spec.is_positional else " Repeatable."
    default = kind.default_out if spec.name == "out" else spec.default
    if default and not spec.is_required and hint is not bool:
        text += f" Default: {', '.join(map(str, as_tuple(default)))}."
    if spec.is_positional:
        shown = spec.name.upper() if metavar in ("FILE", "DIR") else metavar
        declared = typer.Argument(metavar=shown, help=text, rich_help_panel="Arguments")
    else:
        names = f"{flag(spec.name)}/{flag(f'no_{spec.name}')}" if default is True else flag(spec.name)
        declared = typer.Option(names, metavar=metavar, help=text, rich_help_panel=spec.heading)
    return inspect.Parameter(
        spec.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=spec.default if spec.is_required else None,
        annotation=Annotated[hint | None, declared],
    )


def _run(function: str, kind: type[Options], given: dict[str, Any]) -> None:
    known = specs(kind)
    if kind.default_out:
        given.setdefault("out", Path(kind.default_out))
    if kind.needs_out and not given.keys() & {"out", "hub"} and not _run_file_names_out(given):
        also = " or `out` in the run file" if "config" in known else ""
        raise InputError(f"Say where to write the results, with --out DIR{also}.")
    # Cron mails any output, so a command that is made for it speaks only of problems.
    is_quiet = "verbose" in known and not (
        given.keys() & {"verbose", "check"} or sys.stdout.isatty() or sys.stderr.isatty()
    )
    if is_quiet:
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
        warnings.simplefilter("ignore")
    elif "announce" in known:
        given["announce"] = terminal.announce
    with ExitStack() as stack:
        if "progress" in known:
            given["progress"] = stack.enter_context(
                terminal.progress(function.replace("_", " ").capitalize())
            )
        result = getattr(longcast, function)(**given)
    if isinstance(result, Path):
        terminal.say(f"Written: {result}")
        edit = (
            "Read it through" if given.keys() & {"counts", "records"} else "Name your counts or records in it"
        )
        terminal.say(f"{edit}, then try it with: longcast run {shlex.quote(str(result))} --check")
    else:
        terminal.show(result, is_quiet)


def _run_file_names_out(given: dict[str, Any]) -> bool:
    from longcast.options.run_file import run_file_sets

    return "config" in given and run_file_sets(given["config"], "out")
