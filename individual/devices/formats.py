"""Tell which format each file of an export has, and read it."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.tables.sources import SUFFIXES
from longcast._individual.devices.apple import read_apple
from longcast._individual.devices.apple_xml import ROOT
from longcast._individual.devices.files import File
from longcast._individual.devices.fitbit import TAKEOUT_NAME, WEB_API_MARK, read_takeout, read_web_api
from longcast._individual.devices.garmin import GARMIN_MARK, read_garmin
from longcast._individual.devices.json_files import load_json
from longcast._individual.devices.layouts import TAKEOUT
from longcast._individual.devices.readings import Batch, Context
from longcast._individual.devices.tables import read_device_table

Reader = Callable[[File, Context], Iterator[Batch]]

TABLE_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix != ".txt")
UNREAD_SUFFIXES = {
    (".zip", ".tgz", ".tar.gz", ".tar", ".7z"): "is an archive that Longcast does not open. Unpack it first.",
    (".fit",): "is a FIT file, which Longcast does not read. Use the Garmin Health API's JSON.",
}
KNOWN_SUFFIXES = (".xml", ".json", *TABLE_SUFFIXES, *(end for ends in UNREAD_SUFFIXES for end in ends))

# These hold hundreds of files about other things, which are not worth opening or mentioning.
_VENDOR_FOLDER = re.compile(
    r"(?i)(^|[/\\])(takeout|fitbit|google health|myfitbitdata|apple_health_export|global export data"
    r"|[^/\\]*_googledata|electrocardiograms|clinical-records)[/\\]"
)


def read_files(files: Sequence[File], context: Context) -> Iterator[tuple[File, Batch]]:
    """Garmin's files are read together, and the first of one owner's stands for them all."""
    readers = {file: _reader(file) for file in files}
    _refuse_several_apple_exports([file for file in files if readers[file] is read_apple])
    from_vendor = any(reader in (read_apple, read_takeout, read_device_table) for reader in readers.values())
    garmin: dict[frozenset[str], list[File]] = {}
    for file, reader in readers.items():
        name = file.name.lower()
        if reader:
            yield from zip(repeat(file), reader(file, context))
        elif name.endswith(".json") and GARMIN_MARK.search(file.head()):
            garmin.setdefault(file.owners, []).append(file)
        elif not (from_vendor and _VENDOR_FOLDER.search(str(file))):
            yield from zip(repeat(file), _read_other(file, context))
    for together in garmin.values():
        yield from zip(repeat(together[0]), read_garmin(together))


def _reader(file: File) -> Reader | None:
    name = file.name.lower()
    if name.endswith(".xml"):
        is_apple = name == "export.xml" or re.search(ROOT + rb"|<!DOCTYPE HealthData", file.head())
        return read_apple if is_apple else None
    if name.endswith(".json"):
        in_takeout = TAKEOUT_NAME.fullmatch(name)
        if in_takeout and re.match(rb'\W*\[\s*(\]|\{\s*"(dateTime|value|logId)")', file.head(200)):
            return read_takeout
        head = file.head()
        if WEB_API_MARK.search(head):
            return read_web_api
        return read_takeout if in_takeout and not GARMIN_MARK.search(head) else None
    is_takeout = name.endswith(TABLE_SUFFIXES) and any(layout.is_named(name) for layout in TAKEOUT)
    return read_device_table if is_takeout else None


def _read_other(file: File, context: Context) -> Iterator[Batch]:
    name = file.name.lower()
    if name.endswith(TABLE_SUFFIXES):
        yield from read_device_table(file, context)
    elif name.endswith(".json"):
        load_json(file)  # a download that broke off early must not pass for some other file
        context.notes.append(f"{file} was not read: it holds no readings from Fitbit or Garmin.")
    for suffixes, reason in UNREAD_SUFFIXES.items():
        if name.endswith(suffixes):
            context.notes.append(f"{file} {reason}")


def _refuse_several_apple_exports(files: Sequence[File]) -> None:
    # A zip beside its unpacked copy is harmless.
    if len({file.size for file in files}) > 1:
        raise InputError(
            f"{listing(files, 3)} are different Apple exports, and would be mixed as one person's. Keep the "
            f"newest or, if they are several people's, give each a folder of its own and leave out {option('person')}."
        )
