"""Check users' values against an options class, once, and say what is wrong in the caller's terms."""

from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from longcast._core.caller import option
from longcast._core.errors import InputError, suggestion
from longcast._core.options import as_tuple
from longcast._core.validation import IN_WORDS, validated
from longcast.options.common import OptionSpec, specs

Checked = TypeVar("Checked")


def check_keys(keys: Iterable[str], known: Iterable[str], place: str = "") -> None:
    known = list(known)
    for key in keys:
        if key not in known:
            raise _error(place, f"'{key}' is not a setting.{suggestion(key, known) or ' Remove it.'}")


def checked_values(kind: type, values: Mapping[str, Any], place: str = "") -> dict[str, Any]:
    """Convert values to the types of a dataclass's fields. One value may stand for a list of one."""
    known = specs(kind)
    check_keys(values, known, place)
    return {
        name: tuple(_checked_value(known[name], one, place) for one in as_tuple(value))
        if known[name].is_repeatable
        else _checked_value(known[name], value, place)
        for name, value in values.items()
    }


def checked(kind: type[Checked], values: Mapping[str, Any], place: str = "") -> Checked:
    """Build a dataclass from users' values. `place` is the file or variant that they came from."""
    values = checked_values(kind, values, place)
    for spec in specs(kind).values():
        if spec.is_required and spec.name not in values:
            raise _error(place, f"{option(spec.name)} is missing. {spec.option.text}")
    try:
        return kind(**values)
    except ValueError as error:
        raise _error(place, f"{str(error).rstrip('.')}.") from error


def _checked_value(spec: OptionSpec, value: Any, place: str) -> Any:
    kinds, name = spec.kinds, option(spec.name)
    if isinstance(value, bool) and bool not in kinds and Any not in kinds:
        raise _error(place, f"{name} is not a switch. Give it a value, or leave it out.")
    # Tables, dates and models are checked by their readers.
    if value is None or not all(map(_is_plain, kinds)):
        return value
    hint = next((kind for kind in kinds if type(value) in (kind, get_origin(kind))), kinds[0])
    subject = f"{place}: {name}" if place else name
    value = validated(hint, as_tuple(value) if get_origin(hint) is tuple else value, subject)
    low, high = spec.option.low, spec.option.high
    for one in value.values() if isinstance(value, dict) else [value]:
        if (low is not None and not one >= low) or (high is not None and not one <= high):
            raise _error(place, f"{name} is {one:,.15g}. It must be {spec.bounds}.")
    return value


def _is_plain(hint: Any) -> bool:
    if get_origin(hint) is Literal or hint in (*IN_WORDS, NoneType, Any, Ellipsis):
        return True
    return get_origin(hint) in (tuple, dict, Union, UnionType) and all(map(_is_plain, get_args(hint)))


def _error(place: str, text: str) -> InputError:
    return InputError(f"{place}: {text}" if place else text)
