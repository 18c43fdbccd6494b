"""What the JSON formats share: the size limit, and one message for a file of the wrong shape."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from longcast._core.errors import InputError
from longcast._individual.devices.files import File
from longcast._individual.devices.readings import DAY

MAX_JSON_BYTES = 128 << 20

_EPOCH = date(1970, 1, 1)


def json_bytes(file: File) -> bytes:
    if file.size > MAX_JSON_BYTES:
        raise InputError(f"{file} is over 128 MB, the limit for a JSON file. Split it by month.")
    return file.head(MAX_JSON_BYTES).removeprefix(b"\xef\xbb\xbf")


def load_json(file: File) -> Any:
    try:
        return json.loads(json_bytes(file))
    except RecursionError as error:
        raise InputError(f"{file} is nested too deeply to be an export. Download it again.") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}). Download it again.") from error


@contextmanager
def laid_out_as(format_name: str, file: object) -> Iterator[None]:
    """Turn a missing field, or a value of the wrong type, into a message about the file."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else f"{error!s:.120}"
        raise InputError(
            f"{file} is damaged, or not laid out as {format_name} ({fault}). Download it again."
        ) from error


def midnights(days: Iterable[str]) -> list[int]:
    """ISO dates as seconds since 1970."""
    return [(date.fromisoformat(day) - _EPOCH).days * DAY for day in days]
