"""The levels of each risk factor, spelt one way whatever the records wrote."""

import re
from collections.abc import Iterable

from longcast._cohort.codes import slug
from longcast._core.tables.numbers import BLANK_MARKS, FLAGS

UNKNOWN = "unknown"
MAX_LEVELS = 100

AGE_GROUPS = {
    "under_20": (0, 19),
    "20_34": (20, 34),
    "35_39": (35, 39),
    "40_44": (40, 44),
    "45_plus": (45, 125),
}
_YES_OR_NO = {
    level: "|".join(slug(spelling) for spelling, means in FLAGS.items() if means is value)
    for level, value in {"no": False, "yes": True}.items()
}
_NOT_HISPANIC = "(no[nt]_hispanic_|nh_)?({})(_no[nt]_hispanic|_nh)?"
# Each factor's usual levels, in the order of the report, with a pattern for their other spellings.
LEVELS = {
    "sex": {"female": "f|woman|w", "male": "m|man"},
    "age_group": {level: level for level in AGE_GROUPS},
    "race_ethnicity": {
        "asian": _NOT_HISPANIC.format("asian|asian_(or_)?pacific_islander"),
        "black": _NOT_HISPANIC.format("black|(black_(or_)?)?african_american"),
        "hispanic": "(hispanic_(or_)?)?latin[oax]",
        "white": _NOT_HISPANIC.format("white|caucasian"),
        "other": _NOT_HISPANIC.format("other"),
    },
    "rank": {
        "enlisted": r"e(_?0?\d)?(_e\d)?|(junior|senior)_enlisted",
        "officer": r"(o|c?wo?)(_?\d\d?)?(_o\d\d?)?|(junior|senior|warrant|commissioned)_officer",
    },
    "hospitalized": _YES_OR_NO,
    "reinfection": _YES_OR_NO,
    "vaccinated": _YES_OR_NO,
}
_UNKNOWN = "|unknown|unk|missing|declined|refused|not_(stated|recorded|known|reported)"


def level_name(factor: str, written: str | None) -> str:
    """A spelling that we don't know stays a level of its own, so that nobody is moved to a wrong one."""
    # "None" can be an answer, as in a column of other conditions.
    if written is None or written.strip().lower() in set(BLANK_MARKS) - {"none"}:
        return UNKNOWN
    name = slug(re.sub(r"^\s*-(?=\d)|(?<=\w)-\s*$", " minus ", written))
    if re.fullmatch(_UNKNOWN, name) or (factor in LEVELS and name in ("u", "none")):
        return UNKNOWN
    patterns = LEVELS.get(factor, {"no": "false", "yes": "true"})
    return next((level for level, pattern in patterns.items() if re.fullmatch(pattern, name)), name)


def ordered_factors(factors: Iterable[str]) -> list[str]:
    return _ordered(factors, list(LEVELS))


def ordered_levels(factor: str, found: Iterable[str]) -> list[str]:
    """The levels found and `unknown`; and all the usual ones, if the records use any."""
    usual, levels = list(LEVELS.get(factor, ())), set(found) - {UNKNOWN}
    return [*_ordered(levels if levels.isdisjoint(usual) else levels.union(usual), usual), UNKNOWN]


def _ordered(names: Iterable[str], usual: list[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (usual.index(name) if name in usual else len(usual), name))
