"""What a name says about the thing that it names. The word lists are model-compiled."""

import re

# As a pattern that both Python and Arrow read.
TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|gesamt|summe|overall):?$"

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_RATE = (
    r"rates?|prop(ortion)?|pct|perc(ent(age)?)?|%|positivity|prevalence|per ?(\d+k?|million)"
    r"|waste ?water|concentration"
)
_LEVEL = "census|occupancy|occupied|beds|mean|avg|average"
_RUNNING_TOTAL = "cum|cumul|cumulative"


def says(name: str, words: str) -> bool:
    """Return whether `name` holds one of these `|`-separated words, however its words are joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).replace("%", " % ")
    return bool(re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", spaced))


def names_a_rate(name: str) -> bool:
    """Return whether the name is that of a share or a concentration, which no sum makes sense of."""
    return says(name, _RATE)


def names_a_level(name: str) -> bool:
    """Return whether the name is that of a stock, such as beds in use: places add up, and days don't."""
    return says(name, _LEVEL) and not names_a_rate(name)


def names_a_running_total(name: str) -> bool:
    return says(name, _RUNNING_TOTAL)


def names_a_total(name: str) -> bool:
    """Return whether a row with this name, and no more, stands for all the others."""
    return name.strip().casefold() == "all" or bool(re.match(TOTAL, name.strip()))


def month_number(text: str) -> int | None:
    """Return the month that '4', '04', 'Apr' or 'April' names."""
    word = text.strip().rstrip(".").casefold()
    if word.isdecimal():
        return int(word) if 1 <= int(word) <= 12 else None
    return next((i + 1 for i, name in enumerate(MONTHS) if len(word) > 2 and name.startswith(word)), None)
