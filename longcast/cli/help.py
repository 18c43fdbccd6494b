"""`--help` under headings, with the main things first."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup


def _write(formatter: Any, rows: Iterable[tuple[object, tuple[str, str] | None]]) -> None:
    sections = defaultdict(list)
    for heading, row in rows:
        if row:
            sections[heading if isinstance(heading, str) else "Other options"].append(row)
    for heading, own in sections.items():
        with formatter.section(heading):
            formatter.write_dl(own)


def _option_rows(command: Any, context: Any) -> list[tuple[object, Any]]:
    options = command.get_params(context)
    return [(getattr(one, "rich_help_panel", None), one.get_help_record(context)) for one in options]


class GroupedOptions(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, _option_rows(self, ctx))


class GroupedCommands(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = [
            (getattr(command, "rich_help_panel", None), (name, command.get_short_help_str(200)))
            for name, command in self.commands.items()
        ]
        _write(formatter, [*commands, *_option_rows(self, ctx)])
