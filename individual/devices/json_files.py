"""What the JSON formats share: the size limit, and one message for a file of the wrong shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json

from longcast._core.errors import InputError
from longcast._individual.devices.files import File

MAX_JSON_BYTES = 128 << 20


def load_json(file: File) -> Any:
    if file.size > MAX_JSON_BYTES:
        raise InputError(f"{file} is over 128 MB, the limit for a JSON file. Split it by month.")
    content = file.head(file.size + 1).removeprefix(b"\xef\xbb\xbf")
    try:
        return from_json(content, cache_strings="keys")
    except ValueError as error:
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


def moment(text: str) -> int:
    """Return an ISO date or time as seconds since 1970, on whatever clock it was written."""
    return int(datetime.fromisoformat(text[:19]).replace(tzinfo=UTC).timestamp())
