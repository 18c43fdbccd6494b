"""Diagnosis codes as records spell them: several to a cell, with descriptions, prefixes and qualifiers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

RULED_OUT, SUSPECTED, HISTORY = "ruled out", "suspected", "history of"
_QUALIFIERS = {
    RULED_OUT: r"ruled.?out|excluded|refuted|(entered.)?in.error|erroneous|deleted|family.history( of)?"
    r"|ausgeschlossen|ausschluss",
    SUSPECTED: r"suspect(ed)?|suspicion( of)?|possible|probable|provisional|preliminary|differential|query"
    r"|unconfirmed|not.confirmed|rule.?out|r[/_]o|verdacht\w*( auf)?",
    HISTORY: r"(personal |past )?history(.of)?|h[/_]o|hx( of)?|zustand.nach",
}
_QUALIFIER = re.compile(
    "|".join(rf"(?P<q{i}>\b(?:{words})\b)" for i, words in enumerate(_QUALIFIERS.values())), re.I
)
# ICD-10-GM gives the certainty as a letter, with one for the side before or after it. G is confirmed.
CERTAINTY = {"A": RULED_OUT, "V": SUSPECTED, "Z": HISTORY, "G": ""}
_CERTAINTY = re.compile(r"[LRB]?([AGVZ])[LRB]?")
_LETTERED = re.compile(r"\b([A-Z]\d\d\.?\d{0,2})([!*†+ ]*)([A-Z]{1,2})\b")

POST_COVID = "U099"
_SYNONYMS = {"U09": POST_COVID, "U09X": POST_COVID, "U074": POST_COVID}  # U07.4 is England's

READ = "read:"  # before a Read code, which keeps its letter case
_READ_SHAPE = re.compile(r"(?=[\w.]{5}(\d\d)?$)([A-Za-z\d]{1,5}?)\.*(?(1)\d\d)")
_READ_ALONE = re.compile(r"[A-Za-z\d]{1,4}\.+(\d\d)?$|(?=.*[a-z])(?=.*[A-Z])|X[A-Z]|\d+[A-Za-z]")
MIN_READ_SHARE = 0.1  # of a table's distinct codes that can only be Read codes, for the others to be so too

_ICD_10 = re.compile(r"[A-Z]\d[A-Z\d]{1,6}")
# SNOMED CT and other numbered codes have no hierarchy in their digits, so they match only whole.
NUMBERED = re.compile(r"\d{6,}")
EXPONENT = re.compile(r"\d[.,]\d+E\+?\d\d?|\dE\+\d\d?", re.I)
_ANY_CODE = re.compile(r"([A-Z]\d|\d\d)[A-Z\d][A-Z\d.]*", re.I)
_VOCABULARY = re.compile(
    r"\b(ICD[-_ ]?10([-_ ]?(CM|GM|AM|CA))?|SNOMED([-_ ]?CT)?|CTV3|READ(V?2)?(?=:))(?![A-Z\d])", re.I
)
_SPACED_DOT = re.compile(r"^\s*([A-Z]\d[A-Z\d])\.?\s[\s.]*(?=\d[A-Z\d]{0,3}\s*$)", re.I)  # as in 'R00 2'


class Coded(NamedTuple):
    code: str
    qualifier: str = ""


def plain_code(code: str) -> str:
    """Write 'u09.9 ' as 'U099', and a number that a spreadsheet formatted as its digits, if they are all there."""
    code = re.sub(r"\s", "", code).upper()
    if EXPONENT.fullmatch(code):
        number = Decimal(code.replace(",", "."))
        return str(number) if number.as_tuple().exponent == 0 and number < 10**15 else code
    code = re.sub(r"(?<=\d{6})[.,]0+$", "", code).replace(".", "")
    return _SYNONYMS.get(code, code)


def is_icd_10(code: str) -> bool:
    return bool(_ICD_10.fullmatch(code))


def is_only_read(word: str) -> bool:
    """Return whether a word is a Read code and can be no other, like 'XaJ2k' or 'H33..'."""
    return bool(
        _READ_SHAPE.fullmatch(word) and _READ_ALONE.match(word) and not re.fullmatch(r"[\d.]{7}", word)
    )


def qualifier_in(text: str) -> str:
    found = {match.lastgroup for match in _QUALIFIER.finditer(text)}
    return next((name for i, name in enumerate(_QUALIFIERS) if f"q{i}" in found), "")


def _qualifier_beside_code(text: str) -> str:
    """Return a qualifier that opens or ends the description. In 'fatigue with history of COVID' it is none."""
    pieces = _QUALIFIER.split(text)
    return qualifier_in(text) if len(pieces[0].split()) <= 1 or not re.search(r"\w", pieces[-1]) else ""


def category(code: str, length: int) -> str:
    """Return what two codes share when they are the same diagnosis."""
    # Read codes from X on are serial numbers.
    if NUMBERED.fullmatch(code) or code.startswith((f"{READ}X", f"{READ}Y")):
        return code
    return code[: length + len(READ) * code.startswith(READ)]


@dataclass(frozen=True)
class CodeStyle:
    """What one cell leaves open, and all of a table's cells settle."""

    is_read: bool = False  # 'R0021' is a Read code
    has_certainty: bool = False  # the A of 'F32.A' means ruled out, and is not ICD-10-CM's

    @classmethod
    def of(cls, cells: Iterable[str]) -> "CodeStyle":
        cells = {cell.strip() for cell in cells} - {""}
        lettered = [match for cell in cells for match in _LETTERED.finditer(cell)]
        # Sweden's ICD-10 ends codes in G too, among all the other letters.
        others = [m for m in lettered if not m[2] and not re.fullmatch("[AGVZLRB]+", m[3])]
        confirmed = [m for m in lettered if re.fullmatch("[LRB]?G[LRB]?", m[3])]
        read = [cell for cell in cells if is_only_read(cell.split()[0])]
        return cls(len(read) > MIN_READ_SHARE * len(cells), len(confirmed) > len(others))

    def codes_in(self, cell: str) -> list[Coded]:
        """Return the codes in a cell like 'I10; ICD10CM:R00.2 Palpitations'. With none, its plain text."""
        if EXPONENT.fullmatch(cell.strip()):
            return [Coded(plain_code(cell))]
        text = _SPACED_DOT.sub(r"\1.", _VOCABULARY.sub(" ", re.sub(r"(?i)\b([rh])/o\b", r"\1_o", cell)))
        found: list[Coded] = []
        for part in re.split(r"[,;|/\n]", text):
            words = re.findall(r"[A-Za-z\d][A-Za-z\d.]*", _QUALIFIER.sub(" ", part))
            # Another vocabulary's codes, as in 'ICPC2:R06', only look like ours.
            if words and not found and not self._code(words[0]):
                break
            qualifier = _qualifier_beside_code(part)
            # Such words belong to the titles of Z codes and of many SNOMED CT concepts.
            if len(words) > 1 and re.match(r"(?i)Z|U07.?[23]|U08|\d", words[0]):
                qualifier = ""
            if not words and found:  # as in 'U09.9, ruled out'
                found[-1] = Coded(found[-1].code, found[-1].qualifier or qualifier)
            found += [Coded(one.code, one.qualifier or qualifier) for one in self._coded(words)]
        return list(dict.fromkeys(found)) or [Coded(plain_code(cell))]

    def _code(self, word: str) -> Coded | None:
        is_icd = not self.is_read and re.fullmatch(r"(?i)[A-Z]\d\d[A-Z\d]*\.?", word)
        if (read := _READ_SHAPE.fullmatch(word)) and not is_icd and not NUMBERED.fullmatch(word):
            is_word = word.isalpha() and word[0] not in "XY" and not self.is_read
            if not is_word and (self.is_read or is_only_read(word)):
                return Coded(READ + read[2])
        lettered = _LETTERED.fullmatch(word.upper())
        letter = lettered and _CERTAINTY.fullmatch(lettered[3])
        if lettered and letter and (self.has_certainty or plain_code(lettered[1]) == POST_COVID):
            return Coded(plain_code(lettered[1]), CERTAINTY[letter[1]])
        return Coded(plain_code(word)) if _ANY_CODE.fullmatch(word) else None

    def _coded(self, words: list[str]) -> Iterator[Coded]:
        codes = [self._code(word) for word in words]
        letters = [_CERTAINTY.fullmatch(word.upper().rstrip(".")) for word in words]
        described = not all(code or letter for code, letter in zip(codes, letters, strict=True))
        for i, code in enumerate(codes):
            # Inside a description only a dot tells a code from 'vitamin B12', and 'I48.0 A fib' is not ruled out.
            if code and (not i or not described or re.match(r"(?i)[A-Z]\d\w\.\w", words[i])):
                letter = (
                    letters[i + 1] if i + 1 < len(words) and (self.has_certainty or not described) else None
                )
                yield Coded(code.code, CERTAINTY[letter[1]]) if letter else code


def status_qualifiers(statuses: Iterable[str]) -> dict[str, str]:
    """Return the qualifier that each value of a status column states, or ''."""
    words = {status: status.upper().split() for status in statuses}
    # An A among other letters may mean active.
    has_letters = any({"G", "V", "Z"}.intersection(own) for own in words.values())
    return {
        status: qualifier_in(status.replace("_", " "))
        or next((CERTAINTY[word] for word in own if has_letters and CERTAINTY.get(word)), "")
        for status, own in words.items()
    }


def slug(text: str) -> str:
    """Write 'Mental Health' as 'mental_health', fit to stand between the dots of a column's name."""
    signs = {"<": " under ", ">": " over ", "+": " plus "}
    return re.sub(r"[\W_]+", "_", text.casefold().translate(str.maketrans(signs))).strip("_")
