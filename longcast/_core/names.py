"""What a name says about the thing that it names. The word lists are model-compiled."""

import re
import unicodedata
from collections.abc import Mapping

# As a pattern that both Python and Arrow read.
TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|gesamt|summe|overall):?$"

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(MONTHS, 1)
    for spelling in (name, name[:3], name[:4], str(number), f"{number:02}")
}
WASTEWATER = "waste ?water|concentration|conc|copies|wval|viral load|viruslast"
OTHER_DISEASES = "flu|influenza|rsv"
_RATE = rf"rates?|prop(ortion)?|pct|perc(ent(age)?)?|%|positivity|prevalence|inzidenz|per ?(\d+k?|million)|{WASTEWATER}"
_LEVEL = "census|occupancy|occupied|beds|mean|avg|average"
_RUNNING_TOTAL = "cum|cumul|cumulative|ytd|year.to.date|running total"
_PLACE = (
    "location|place|clinic|site|hospital|practice|trust|facility|provider|cent(re|er)|region|area|state"
    "|territory|province|county|district|borough|city|nation|country(name)?|geography|jurisdiction|entity|fips"
    "|service|team|campus|organi[sz]ation|health board|icb|bundesland|landkreis|standort|klinik|row labels"
)
_MEASURE = (
    "cases?|infections?|(hospital|icu)?admissions?|hospitali[sz]ations?|hosp|discharges|deaths?|visits|tests"
    "|detections|diagnos[ie]s|referrals|patients|encounters|appointments|population|covid|pasc|flu|influenza|rsv"
)
_ONLY_A_TOTAL = re.compile(
    rf"{TOTAL}|all( (?!saints|souls)\w+s)?$|(grand )?total(\W+all\b| \(| (sites|clinics)$)"
)
_STATISTIC = (
    f"average|avg|mean|median|{_RUNNING_TOTAL}|rolling|target|plan(ned)?|budget|forecast"
    "|variance|change|growth|difference|%|pct|percent|(working|business) days|capacity|slots"
)
_BESIDE_A_STATISTIC = (
    r"total|all|(\d\d?.)?(month|week)(s|ly)?|mom|yoy|vs|of|on|per|last|prior|year|(fy|20)\d\d"
)
_ABOUT_A_TOTAL = re.compile(r"(?i)totals?\b|\b(all|overall|combined)\b")
_WHOLE = re.compile(
    "(?i)national|nation|combined|(nation|state|system|trust|county)-?wide|world|global|network|system|us|usa|uk"
    "|england|united (states|kingdom)|bundesgebiet|deutschland|(national|state|system|trust|network) total"
)


def says(name: str, words: str) -> str:
    """Return the first of these `|`-separated words that `name` holds, however its words are joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).replace("%", " % ")
    found = re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", spaced)
    return found[1].lower() if found else ""


def names_a_rate(name: str) -> bool:
    """Return whether the name is that of a share or a concentration, which no sum makes sense of."""
    return bool(says(name, _RATE))


def names_a_level(name: str) -> bool:
    """Return whether the name is that of a stock, such as beds in use: places add up, and days don't."""
    return bool(says(name, _LEVEL)) and not names_a_rate(name)


def names_a_running_total(name: str) -> bool:
    return bool(says(name, _RUNNING_TOTAL))


def names_a_place(name: str) -> bool:
    return bool(says(name, _PLACE))


def names_remarks(name: str) -> bool:
    """Return whether a column under this header is free text."""
    return bool(says(name, "remarks?|notes?|comments?|descriptions?|details|memo"))


def names_a_statistic(name: str) -> bool:
    """Return whether the whole name is that of a report's own line, such as 'YTD total' or '% change'."""
    words = rf"(?i)([\W_]*({_STATISTIC}|{_BESIDE_A_STATISTIC}|{_MEASURE})(?![a-z]))+[\W_]*"
    return bool(says(name, _STATISTIC) and len(name) < 40 and re.fullmatch(words, name))


def may_lead(name: str) -> bool:
    """Return whether this names a sign of COVID-19 infections, which could be a driver."""
    signs = f"cases|infections|admissions|hospitali[sz]ations|(ed|emergency) visits|positivity|{WASTEWATER}"
    return bool(says(name, signs)) and not says(name, f"{OTHER_DISEASES}|{_RUNNING_TOTAL}|long.?covid")


def measure_in(name: str) -> str:
    """Return the word that makes this the name of something measured, such as 'deaths', or nothing."""
    return says(name, _RATE) or says(name, _MEASURE)


def names_a_total(name: str) -> bool:
    """Return whether a row with this name can only stand for others: 'All', 'Total', 'Total (all sites)'."""
    return bool(_ONLY_A_TOTAL.match(name.strip()))


def names_a_whole(name: str) -> bool:
    """Return whether this is the name of a nation or a network, which may stand among its parts or its peers."""
    return bool(_WHOLE.fullmatch(name.strip()))


def may_name_a_total(name: str) -> bool:
    """Return whether a place with this name is often a sum of others. A clinic may be called Salud Total."""
    return bool(_ABOUT_A_TOTAL.search(name)) or names_a_total(name) or names_a_whole(name)


def place_key(name: str) -> str:
    """Return what two spellings of one place share."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def renamed_place(name: str, renames: Mapping[str, str]) -> str:
    """Return a place's final name. `renames` has each new name by the old one's key."""
    for _ in renames:
        name = renames.get(place_key(name), name)
    return name


def month_number(text: str) -> int | None:
    """Return the month that '4', '04', 'Apr' or 'April' names."""
    return _MONTH_NUMBERS.get(text.strip().rstrip(".").casefold())
