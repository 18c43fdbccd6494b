"""Whose each file of an export may be, by the folders that it lies in, so that two people are never mixed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._individual.devices.files import File
from longcast._individual.devices.names import TAKEOUT_PART, is_vendors, person_before_measure, stem

# How one person's files get sorted: by device, measure or date. The list is model-compiled.
_SORTING_WORD = re.compile(
    r"apple|applewatch|watch|fitbit|garmin|google|health|fitabase|i?phone|wrist|takeout|web|api|orig|nonfitbit"
    r"|r?hr|hrv|heart|heartrate|rates?|variability|st|steps?|sleeps?|physical|activity|activities|resting"
    r"|breathing|respiratory|dailies|epochs|daily|intraday|minutes?|seconds?|summary|summaries"
    r"|my|and|data|exports?|files?|raw|csv|json|xml|old|new|copy|backup|downloads?"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept?|nov|dec)(ember)?|oct(ober)?"
)
_DATE_OR_PART = re.compile(
    r"(?<![a-z\d])20[123]\d([-_.]?\d\d){0,2}(?!\d)|\(\d+\)|\b(takeout|part|download|week|day|month)[-_ ]?\d+"
)
_CODE = re.compile(r"[A-Z]{1,4}[-_]?\d{2,}")
_ONE_EXPORT = re.compile(
    rf"(?i)takeout( \d+)?|apple_health_export|{TAKEOUT_PART.pattern.removeprefix('(?i)')}"
)


def _may_be_a_person(name: str) -> bool:
    words = re.findall(r"[^\W_]+", _DATE_OR_PART.sub(" ", name.casefold()))
    return not is_vendors(name) and not all(map(_SORTING_WORD.fullmatch, words))


@lru_cache(maxsize=1024)
def _in_folders(folders: tuple[str, ...], person: str | None) -> frozenset[str]:
    names, dated = set(), False
    for outer, name in zip(("", *folders), map(stem, folders), strict=False):
        if _ONE_EXPORT.fullmatch(name):
            break
        dated = name.isdigit() and (bool(_DATE_OR_PART.fullmatch(name)) or (dated and len(name) <= 2))
        if name == person or (not dated and _may_be_a_person(name)):
            names.add(name)
        if outer.casefold() == "myfitbitdata":
            break
    return frozenset(names)


def with_owners(files: Sequence[File], top: Path, person: str | None) -> list[File]:
    """Each file with the names, on its path from `top`, that could be a person's."""
    named_as_people = any(stem(file.name) == person for file in files)
    found = []
    for file in files:
        inner = file.entry.filename.replace("\\", "/").split("/") if file.entry else []
        *folders, name = *file.location.parts[len(top.parts) :], *inner
        is_code = named_as_people or _CODE.fullmatch(stem(name))
        own = person_before_measure(name) or (stem(name) if is_code else "")
        owners = {own} if own == person or _may_be_a_person(own) else set()
        found.append(replace(file, owners=_in_folders(tuple(folders), person) | owners))
    return found


def of_person(files: Sequence[File], person: str) -> list[File]:
    """Where some files are in this person's name, those in other names are other people's."""
    if any(person in file.owners for file in files):
        return [file for file in files if person in file.owners or not file.owners]
    return list(files)


def same_scheme(first: str, second: str) -> bool:
    """P01 and P02 are two people, whereas P01 may be a study's name for P355472."""
    return re.sub(r"\d", "0", first) == re.sub(r"\d", "0", second)


def refuse_mixing(export: object, owners: Collection[frozenset[str]], person: str | None) -> None:
    """`owners` are those of the files whose readings would all be `person`'s."""
    names = frozenset().union(*owners)
    if names not in owners:
        differing = sorted(names - frozenset.intersection(*filter(None, owners)))
        raise InputError(
            f"{export} has readings under {listing(differing)}, which may be different people. If they are, "
            f"name the folder that holds them, with one of them or none as {option('person')}. If they are one "
            "person's, put them in one folder, or in folders named by date or device."
        )
    if person and person not in names and (others := [name for name in names if same_scheme(name, person)]):
        raise InputError(
            f"{export} has readings under {listing(sorted(others))}, and none under '{person}'. "
            f"Correct {option('person')}, or rename that folder or file."
        )
