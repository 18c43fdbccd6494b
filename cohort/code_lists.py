"""The code lists: which codes make a case, an encounter or an exclusion."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from importlib.resources import as_file, files
from string import ascii_uppercase, digits

from longcast._cohort.codes import (
    EXPONENT,
    NUMBERED,
    READ,
    CodeStyle,
    is_icd_10,
    is_only_read,
    plain_code,
    slug,
)
from longcast._cohort.definition import ENCOUNTERS
from longcast._core.errors import InputError
from longcast._core.tables import Column, Schema, TableReader, TableSource

EXCEPTIONS = "except"  # codes that are cut out of the diagnostic groups
EXCLUSIONS = "exclusions"  # a person with one of these in the look-back is no case
FLAGGED = (*ENCOUNTERS, EXCLUSIONS)  # the lists that stand apart from the diagnostic groups
CODES = Schema("codes", (Column("group"), Column("code")))
MAX_GROUPS = 100
SPREADSHEET_DIGITS = 15
_ROUNDED = "Export the codes again, and keep them as text in any spreadsheet."


@dataclass(frozen=True)
class CodeList:
    """Plain codes. Each stands for itself and all below it."""

    diagnoses: Mapping[str, str]  # code to diagnostic group, or to `EXCEPTIONS`
    flagged: Mapping[str, frozenset[str]]  # each of `FLAGGED`, to its codes
    own: frozenset[str]  # the groups and lists that the user gave

    @cached_property
    def groups(self) -> list[str]:
        return sorted(set(self.diagnoses.values()) - {EXCEPTIONS})

    @property
    def built_in(self) -> bool:
        return self.own.isdisjoint(self.groups)

    def group(self, code: str) -> str | None:
        """Return the group of the most specific listed code that covers this one."""
        found = next((self.diagnoses[stem] for stem in _stems(code) if stem in self.diagnoses), None)
        return None if found == EXCEPTIONS else found

    def is_on(self, name: str, code: str) -> bool:
        return not self.flagged[name].isdisjoint(_stems(code))

    def is_listed(self, code: str) -> bool:
        return self.group(code) is not None or any(self.is_on(name, code) for name in FLAGGED)

    def refuse_rounded(self, recorded: Iterable[str]) -> None:
        """Stop if a code of the list and one of the records differ only by a spreadsheet's rounding."""
        listed, recorded = set(self.diagnoses).union(*self.flagged.values()), set(recorded)
        for rounded, whole in _rounded_pairs(listed, recorded - listed):
            raise InputError(
                f"The code list has {rounded}, a spreadsheet's rounding of the records' {whole}. {_ROUNDED}"
            )
        for rounded, whole in _rounded_pairs(recorded - listed, listed):
            raise InputError(
                f"The diagnoses have {rounded}, a spreadsheet's rounding of the listed {whole}. {_ROUNDED}"
            )


def _stems(code: str) -> list[str]:
    is_number = NUMBERED.fullmatch(code) or EXPONENT.fullmatch(code)
    return [code] if is_number else [code[:length] for length in range(len(code), 0, -1)]


def _rounded_pairs(suspects: Iterable[str], codes: Iterable[str]) -> Iterator[tuple[str, int]]:
    numbers = sorted(int(code) for code in codes if NUMBERED.fullmatch(code) and len(code) < 100)
    for text in sorted(suspects):
        if EXPONENT.fullmatch(text) or re.fullmatch(rf"\d{{{SPREADSHEET_DIGITS}}}0+", text):
            value = Decimal(text.replace(",", "."))
            kept = min(SPREADSHEET_DIGITS, len(value.as_tuple().digits))
            unit = Decimal(10) ** (value.adjusted() + 1 - kept)
            i = bisect_right(numbers, value - unit)
            if i < len(numbers) and numbers[i] < value + unit:
                yield text, numbers[i]


def read_codes(source: TableSource | None = None) -> CodeList:
    """Return the built-in lists, with those that `source` gives in their place."""
    with as_file(files("longcast._cohort") / "default_codes.csv") as path:
        diagnoses, flagged = _lists(path, may_be_read=False)
    own, own_flagged = ({}, {}) if source is None else _lists(source, may_be_read=True)
    return CodeList(
        own if set(own.values()) - {EXCEPTIONS} else _without(diagnoses, own) | own,
        {EXCLUSIONS: frozenset()} | flagged | own_flagged,
        frozenset([*own.values(), *own_flagged]),
    )


def _without(diagnoses: Mapping[str, str], exceptions: Mapping[str, str]) -> dict[str, str]:
    return {code: group for code, group in diagnoses.items() if exceptions.keys().isdisjoint(_stems(code))}


def _lists(source: TableSource, may_be_read: bool) -> tuple[dict[str, str], dict[str, frozenset[str]]]:
    table = TableReader(source, CODES)
    entries = []
    for row, written_group, written in table.read()[["group", "code"]].itertuples():
        place = f"{table.name}, row {row}"
        if not (group := slug(written_group)):
            raise InputError(f"{place}: the group '{written_group}' has no letter or digit. Name it.")
        entries.append((_spellings(written, place, may_be_read), group, written, place))
    diagnoses: dict[str, str] = {}
    widths: dict[str, int] = {}
    flagged: dict[str, set[str]] = {}
    # Single codes and narrow ranges go first, since the most specific entry decides.
    for (width, codes), group, written, place in sorted(entries, key=lambda entry: entry[0][0]):
        for code in codes:
            if group in FLAGGED:
                flagged.setdefault(group, set()).add(code)
            elif diagnoses.setdefault(code, group) != group and widths[code] == width:
                raise InputError(f"{place}: {written} is in both {diagnoses[code]} and {group}. Keep one.")
            else:
                widths.setdefault(code, width)
    if len(set(diagnoses.values())) > MAX_GROUPS:
        raise InputError(f"{table.name} has over {MAX_GROUPS} groups, the limit. Merge some.")
    return diagnoses, {name: frozenset(codes) for name, codes in flagged.items()}


def _spellings(written: str, place: str, may_be_read: bool) -> tuple[int, list[str]]:
    """Return how wide an entry is (0 for one code), and the plain codes that it stands for."""
    text = re.sub(r"(?i)(\.x+|\.?[-*%!†])$", "", written)
    if len(ends := re.split(r"\s*(?:[-–—]|\bto\b)\s*", text)) == 2:
        low, high = (re.sub(r"[.\s]", "", end).upper() for end in ends)
        if not (is_icd_10(low) and is_icd_10(high) and low[: len(high)] <= high):
            raise InputError(f"{place}: '{written}' is not a range of ICD-10 codes. Write it like F30-F39.")
        return int(high.ljust(8, "Z"), 36) - int(low.ljust(8, "0"), 36), list(
            map(plain_code, _between(low, high))
        )
    if EXPONENT.fullmatch(code := plain_code(text)):
        raise InputError(f"{place}: '{written}' is a long code that a spreadsheet rounded. {_ROUNDED}")
    if not re.fullmatch(r"[A-Z\d]+", code):
        raise InputError(
            f"{place}: '{written}' is not one code. Give each code or range a row, like R06.02 or F30-F39."
        )
    # Only the records show which vocabulary an entry like 'R0021' is from, so it stands for both.
    padded = text.ljust(5, ".")
    read = CodeStyle(is_read=True).codes_in(padded)[0].code if may_be_read else ""
    return 0, [read] * read.startswith(READ) + [code] * (not is_only_read(text) or code.isdigit())


def _between(low: str, high: str, stem: str = "") -> Iterator[str]:
    """Yield the shortest codes that cover a range, with all that lies below its last."""
    for code in (stem + character for character in digits + ascii_uppercase):
        if low[: len(code)] <= code and code[: len(high)] <= high:
            splits = any(end != code and end.startswith(code) for end in (low, high))
            yield from _between(low, high, code) if splits else [code]
