"""What a name says about the thing that it names. The word lists are model-compiled."""

import re

# As a pattern that both Python and Arrow read.
TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|gesamt|summe|overall):?$"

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
