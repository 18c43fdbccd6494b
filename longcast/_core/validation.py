"""Convert users' values to a type, and put pydantic's errors into words."""

import reprlib
from typing import Any, Literal, get_args, get_origin

import pydantic

from longcast._core.errors import InputError, listing

IN_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def validated(hint: Any, value: object, subject: str, remedy: str = "") -> Any:
    """Return `value` as the type `hint`. The error for one that doesn't fit begins with `subject`."""
    try:
        return pydantic.TypeAdapter(hint).validate_python(value)
    except pydantic.ValidationError as error:
        raise InputError(f"{subject} {_broken_rule(hint, error)}. {remedy}".rstrip()) from error


def _broken_rule(hint: Any, error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    got = "" if first["type"] == "missing" else f"; got {reprlib.repr(first['input'])}"
    if get_origin(hint) is Literal:
        return f"must be {listing(get_args(hint), 20, 'or')}{got}"
    if hint in IN_WORDS:
        return f"must be {IN_WORDS[hint]}{got}"
    inside = f" at '{'.'.join(map(str, first['loc']))}'" if first["loc"] else ""
    return f"is not valid{inside}: {first['msg'].lower()}{got}"
