"""Diagnosis codes: how a cell spells them, and which lists they are on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import as_file, files

from longcast._cohort.definition import ENCOUNTERS
from longcast._core.errors import InputError
from longcast._core.tables import Column, Schema, TableReader, TableSource

CODES = Schema("codes", (Column("group"), Column("code")))
MAX_GROUPS = 100

_ICD_10 = re.compile(r"[A-Z]\d[A-Z\d]{1,6}")
# SNOMED CT and other numbered codes have no hierarchy in their digits, so they match only whole.
_NUMBERED = re.compile(r"\d{6,}")
_ANY_CODE = re.compile(r"([A-Z]\d|\d\d)[A-Z\d][A-Z\d.]*")
_VOCABULARY = re.compile(r"\b(ICD[-_ ]?10([-_ ]?(CM|GM|AM|CA))?|SNOMED([-_ ]?CT)?)(?![A-Z\d])")
_SPACED_DOT = re.compile(r"^\s*([A-Z]\d[A-Z\d])[\s.]+(?=\d[A-Z\d]{0,3}\s*$)")  # as in 'R00 2'


def plain_code(code: str) -> str:
    """'u09.9 ' as 'U099'."""
    return re.sub(r"[.\s]", "", code).upper()


def codes_in(cell: str) -> list[str]:
    """The plain codes in a cell like 'I10; ICD10CM:R00.2 Palpitations'. With none, its plain text."""
    text = _SPACED_DOT.sub(r"\1.", _VOCABULARY.sub(" ", cell.upper()))
    parts = [
        words for part in re.split(r"[,;|/\n]", text) if (words := re.findall(r"[A-Z\d][A-Z\d.]*", part))
    ]
    # Another vocabulary's codes, as in 'ICPC2:R06', only look like ours.
    if not parts or not _ANY_CODE.fullmatch(parts[0][0]):
        return [plain_code(cell)]
    codes: list[str] = []
    for words in parts:
        described = not all(map(_ANY_CODE.fullmatch, words))
        # Inside a description only a dot tells a code from 'vitamin B12'.
        dotted = (word for word in words[1:] if re.match(r"[A-Z]\d\w\.\w", word))
        codes += filter(_ANY_CODE.fullmatch, [words[0], *dotted] if described else words)
    return list(dict.fromkeys(map(plain_code, codes)))


def is_icd_10(code: str) -> bool:
    return bool(_ICD_10.fullmatch(code))


def slug(text: str) -> str:
    """'Mental Health' as 'mental_health': fit to stand between the dots of a column's name."""
    signs = {"<": " under ", ">": " over ", "+": " plus "}
    return re.sub(r"[\W_]+", "_", text.casefold().translate(str.maketrans(signs))).strip("_")


@dataclass(frozen=True)
class CodeList:
    """Plain codes. Each stands for itself and all below it."""

    diagnoses: Mapping[str, str]  # code to diagnostic group
    encounters: Mapping[str, frozenset[str]]  # series to codes
    built_in: bool  # whether the diagnostic groups are ours

    @cached_property
    def groups(self) -> list[str]:
        return sorted(set(self.diagnoses.values()))

    def group(self, code: str) -> str | None:
        """The group of the most specific listed code that covers this one."""
        return next((self.diagnoses[stem] for stem in _stems(code) if stem in self.diagnoses), None)

    def is_encounter(self, code: str, series: str) -> bool:
        return not self.encounters[series].isdisjoint(_stems(code))

    def is_listed(self, code: str) -> bool:
        return self.group(code) is not None or any(self.is_encounter(code, series) for series in ENCOUNTERS)


def _stems(code: str) -> list[str]:
    return [code] if _NUMBERED.fullmatch(code) else [code[:length] for length in range(len(code), 0, -1)]


def category(code: str, length: int) -> str:
    """What two codes share when they are the same diagnosis."""
    return code if _NUMBERED.fullmatch(code) else code[:length]


def read_codes(source: TableSource | None = None) -> CodeList:
    """The built-in lists, with those that `source` gives in their place."""
    with as_file(files("longcast._cohort") / "default_codes.csv") as path:
        diagnoses, encounters = _lists(path)
    own_diagnoses, own_encounters = ({}, {}) if source is None else _lists(source)
    return CodeList(own_diagnoses or diagnoses, encounters | own_encounters, built_in=not own_diagnoses)


def _lists(source: TableSource) -> tuple[dict[str, str], dict[str, frozenset[str]]]:
    table = TableReader(source, CODES)
    diagnoses: dict[str, str] = {}
    encounters: dict[str, set[str]] = {}
    for row, written_group, written_code in table.read()[["group", "code"]].itertuples():
        place = f"{table.name}, row {row}"
        group, code = slug(written_group), plain_code(re.sub(r"(?i)(\.x+|[*%])$", "", written_code))
        if not group:
            raise InputError(f"{place}: the group '{written_group}' has no letter or digit. Name it.")
        if not re.fullmatch(r"[A-Z\d]+", code):
            raise InputError(
                f"{place}: '{written_code}' is not one code. Give each code a row, like F32 or R06.02; "
                "it matches all the codes below it."
            )
        if group in ENCOUNTERS:
            encounters.setdefault(group, set()).add(code)
        elif diagnoses.setdefault(code, group) != group:
            raise InputError(f"{place}: {written_code} is in both {diagnoses[code]} and {group}. Keep one.")
    if len(set(diagnoses.values())) > MAX_GROUPS:
        raise InputError(f"{table.name} has over {MAX_GROUPS} groups, the limit. Merge some.")
    return diagnoses, {series: frozenset(codes) for series, codes in encounters.items()}
