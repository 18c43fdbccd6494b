"""Numbers and words as a reader should see them."""

import math

import pandas as pd

from longcast._core import calendar
from longcast._core.errors import counted as counted

UNKNOWN = "–"
SIMULATED = "These data are simulated. They describe no real people or place."


def capitalised(text: str) -> str:
    """Raise the first letter only: `str.capitalize` would lower "COVID"."""
    return text[:1].upper() + text[1:]


def whole(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else UNKNOWN


def fixed(value: float, decimals: int = 2) -> str:
    return f"{value:,.{decimals}f}".replace("-", "−") if math.isfinite(value) else UNKNOWN


def significant(value: float) -> str:
    """Show a measurement of any size with at least three digits, unless it is whole."""
    return whole(value) if abs(value) >= 100 or not math.isfinite(value) else f"{value:.3g}"


def percent(share: float, decimals: int | None = None) -> str:
    """Show 0.22 as '22%'. Small shares keep two significant digits."""
    if not math.isfinite(share):
        return UNKNOWN
    if decimals is None:
        decimals = 0 if share == 0 else min(4, max(0, 1 - math.floor(math.log10(abs(100 * share)))))
    return f"{fixed(100 * share, decimals)}%"


def rounded(value: float, interval_width: float, decimals: int = 0) -> str:
    """Round a count to the digits that its interval supports, and never fewer than two; a rate to `decimals`."""
    if decimals or not math.isfinite(value):
        return fixed(value, decimals)
    place = math.floor(math.log10(max(1.0, min(interval_width, abs(value)) / 10)))
    return whole(round(value, -place))


def rounded_range(lower: float, upper: float, width: float | None = None, decimals: int = 0) -> str:
    width = upper - lower if width is None else width
    return f"{rounded(lower, width, decimals)} to {rounded(upper, width, decimals)}"


def as_number(shown: str) -> float:
    """Read a figure back, so that what is worked out from it agrees with what the reader sees."""
    return float(shown.replace(",", "").replace("−", "-"))


def change(new: float, old: float) -> str:
    """Show the change from `old` to `new` as '+12%'."""
    if not (old and math.isfinite(new / old)):
        return UNKNOWN
    points = round(100 * (new / old - 1))
    return f"{'+' if points > 0 else ''}{whole(points).replace('-', '−')}%"


def short_labels(periods: pd.PeriodIndex) -> list[str]:
    """Name each period as 'Jul 2022', or as '9 Jul 2022' for the week that ends then."""
    is_month = calendar.period_name(periods) == "month"
    days = calendar.last_days(periods).tolist()
    return [f"{day:%b %Y}" if is_month else f"{day.day} {day:%b %Y}" for day in days]
