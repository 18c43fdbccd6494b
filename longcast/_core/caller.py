"""Name an option as the caller wrote it: as a flag, a Python keyword or a key of a run file."""

import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Caller:
    on_command_line: bool = False
    run_file_keys: frozenset[str] = frozenset()  # the options that are set in a run file


_CALLER: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    return _CALLER.get(Caller())


@contextmanager
def called_by(caller: Caller) -> Iterator[None]:
    token = _CALLER.set(caller)
    try:
        yield
    finally:
        _CALLER.reset(token)


@contextmanager
def set_in_run_file(names: Iterable[str]) -> Iterator[None]:
    """Have messages name these options as keys of a run file."""
    caller = current_caller()
    with called_by(replace(caller, run_file_keys=caller.run_file_keys | set(names))):
        yield


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def option(name: str, value: object = None) -> str:
    """Spell an option for a message: `--date-order dmy`, `date_order="dmy"` or `date_order = "dmy"`."""
    caller = current_caller()
    is_key = name in caller.run_file_keys
    if caller.on_command_line and not is_key:
        return flag(name) if value is None or value is True else f"{flag(name)} {shlex.quote(str(value))}"
    if value is None:
        return f"`{name}`"
    shown = json.dumps(value, ensure_ascii=False, default=str)
    return f"`{name} = {shown}`" if is_key else f"`{name}={value if isinstance(value, bool) else shown}`"
