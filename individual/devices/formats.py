"""Tell which format each file of an export has, and read it."""

import re
from collections.abc import Iterable, Sequence

from longcast._core.tables.sources import SUFFIXES
from longcast._individual.devices.apple import read_apple
from longcast._individual.devices.apple_xml import ROOT
from longcast._individual.devices.files import File
from longcast._individual.devices.fitbit import TAKEOUT_NAME, WEB_API_MARK, read_takeout, read_web_api
from longcast._individual.devices.garmin import GARMIN_MARK, Summaries, read_garmin
from longcast._individual.devices.garmin_account import ACCOUNT_NAME, read_garmin_account
from longcast._individual.devices.json_files import load_json
from longcast._individual.devices.layouts import TAKEOUT
from longcast._individual.devices.names import VENDOR_FOLDER
from longcast._individual.devices.readings import Batch, Context
from longcast._individual.devices.tables import read_device_table

TABLE_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix != ".txt")
UNREAD_SUFFIXES = {
    (".zip", ".tgz", ".tar.gz", ".tar", ".7z"): "is an archive that Longcast does not open. Unpack it first.",
    (".fit",): "is a FIT file, which Longcast does not read. Use the Garmin Health API's JSON.",
}
KNOWN_SUFFIXES = (".xml", ".json", *TABLE_SUFFIXES, *(end for ends in UNREAD_SUFFIXES for end in ends))


def read_file(file: File, context: Context) -> Iterable[Batch | Summaries]:
    """Read a file in the format that its name and first bytes show."""
    name = file.name.lower()
    if name.endswith(TABLE_SUFFIXES):
        return read_device_table(file, context)
    if name.endswith(".xml") and _is_apple(file):
        return read_apple(file, context)
    if name.endswith(".json"):
        head = file.head()
        if ACCOUNT_NAME.fullmatch(name):
            return read_garmin_account(file, context)
        if GARMIN_MARK.search(head):
            return read_garmin(file)
        if WEB_API_MARK.search(head):
            return read_web_api(file)
        if TAKEOUT_NAME.fullmatch(name):
            return read_takeout(file, context)
        load_json(file)  # a download that broke off early must not pass for some other file
        context.unread.append(file.name)
    context.notices.note(
        *(f"{file} {reason}" for ends, reason in UNREAD_SUFFIXES.items() if name.endswith(ends))
    )
    return []


def worth_reading(files: Sequence[File]) -> list[File]:
    """Leave out the hundreds of files about other things in the folders of a vendor's own export."""
    known = {file for file in files if _has_vendors_name(file.name)}
    roots = {root for file in known if (root := _vendors_root(file)) is not None}
    return [file for file in files if file in known or _vendors_root(file) not in roots]


def _vendors_root(file: File) -> tuple[str, ...] | None:
    """Return the path of the vendor's export that a file lies in, if it does."""
    folders = (file.top.absolute().name, *file.path[:-1])
    for depth, name in enumerate(folders):
        if VENDOR_FOLDER.fullmatch(name):
            return folders[: depth + 1]
    return None


def _has_vendors_name(name: str) -> bool:
    is_table = name.lower().endswith(TABLE_SUFFIXES) and any(layout.is_named(name) for layout in TAKEOUT)
    return (
        is_table
        or name.lower().endswith(".xml")
        or bool(TAKEOUT_NAME.fullmatch(name) or ACCOUNT_NAME.fullmatch(name))
    )


def _is_apple(file: File) -> bool:
    return file.name.lower() == "export.xml" or bool(re.search(ROOT + rb"|<!DOCTYPE HealthData", file.head()))
