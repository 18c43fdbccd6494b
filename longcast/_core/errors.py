"""The errors that users see. Each message gives the place, the rule and the remedy."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from types import ModuleType


class InputError(ValueError):
    """The input or the options are at fault. The command line prints the message and exits with 2."""


class MissingExtraError(InputError):
    """An optional dependency is not installed."""


class FitError(RuntimeError):
    """A model can't be fitted to these data. The run records the reason and goes on."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {module}. Install it with `pip install ".[{extra}]"` in the Longcast folder.'
        ) from error


def listing(names: Iterable[object], most: int = 8, last: str = "and") -> str:
    """'a, b and c', cut short so that a message stays readable."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' for a near miss, and nothing otherwise."""
    by_lower_case = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""


def known_name(kind: str, name: str, known: Collection[str]) -> str:
    """Return the name of a model or location, if it is among the `known` ones."""
    if name not in known:
        raise InputError(
            f"No forecast has the {kind} '{name}'.{suggestion(name, known)} There are: {listing(known)}."
        )
    return name


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 month', '6 months'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
