"""The time from infection to diagnosis, and the share of infections that lead to one."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from longcast._core.calendar import DAYS_PER_MONTH, period_days
from longcast._core.errors import InputError, suggestion
from longcast._core.options import PeriodName

FORMAT_VERSION = 1
MAX_MONTHS = 120
MAX_FILE_BYTES = 1 << 24

Intervals = Mapping[str, tuple[float, float]]  # 95%, for any of shape, scale and share


def lag_weights(cdf: Callable[[np.ndarray], np.ndarray], lags: int) -> np.ndarray:
    """Return the chance of each lag from 0 to `lags`, for infections spread evenly inside their period.

    `cdf` takes a delay in periods. The weights are rescaled to sum to 1.
    """
    inside_period = (np.arange(400) + 0.5) / 400
    by_end_of_lag = cdf(np.arange(1, lags + 2)[:, None] - inside_period).mean(axis=1)
    return np.diff(by_end_of_lag, prepend=0) / by_end_of_lag[-1]


@dataclass(frozen=True)
class StratumDelay:
    """One stratum's own delay. Where its cases are too few for that, it has everyone's, with no intervals."""

    shape: float
    scale: float
    intervals: Intervals = field(default_factory=dict)


@dataclass(frozen=True)
class Delay:
    """A Weibull delay in months, cut to the window from `earliest` to `latest`."""

    shape: float
    scale: float
    share: float  # of infections that are diagnosed within the window
    earliest: float
    latest: float
    strata: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # factor, then level, to share
    source: str = ""
    data_through: date | None = None  # the last day of the records behind a fitted delay
    intervals: Intervals = field(default_factory=dict)
    stratum_delays: Mapping[str, Mapping[str, StratumDelay]] = field(default_factory=dict)  # as `strata`

    def __post_init__(self) -> None:
        if broken := self._broken_rule():
            raise InputError(f"The delay's {broken}.")

    def _broken_rule(self) -> str | None:
        shares = {"share": self.share} | {
            f"strata.{factor}.{level}": share
            for factor, levels in self.strata.items()
            for level, share in levels.items()
        }
        for name, share in shares.items():
            if not 0 <= share <= 1:
                return f"'{name}' is {share:g}, and must lie between 0 and 1 (0.22 for 22%)"
        for name, value in {"shape": self.shape, "scale": self.scale}.items():
            if not 0 < value < np.inf:
                return f"'{name}' is {value:g}, and must be above 0"
        if not 0 <= self.earliest < self.latest <= MAX_MONTHS:
            return f"'earliest' and 'latest' are months, in that order, from 0 to {MAX_MONTHS}"
        with np.errstate(all="ignore"):
            if not np.isfinite(self.cdf(np.array(self.latest))):
                return "shape and scale (in months) put no diagnosis between 'earliest' and 'latest'"
        return None

    def cdf(self, months: np.ndarray) -> np.ndarray:
        """Return the chance that a diagnosis has come by then, given that it comes within the window."""

        def survival(time: np.ndarray | float) -> np.ndarray:
            return np.exp(-np.power(time / self.scale, self.shape))

        first, last = survival(self.earliest), survival(self.latest)
        return (first - survival(np.clip(months, self.earliest, self.latest))) / (first - last)

    def weights(self, period: PeriodName) -> np.ndarray:
        months = period_days(period) / DAYS_PER_MONTH
        return lag_weights(lambda periods: self.cdf(periods * months), int(np.ceil(self.latest / months)))


@cache
def published_delay() -> Delay:
    return Delay(**json.loads(files("longcast._core").joinpath("published_delay.json").read_bytes()))


def write_delay(delay: Delay, path: Path) -> None:
    content = {"format_version": FORMAT_VERSION, **asdict(delay)}
    path.write_text(json.dumps(content, indent=2, default=str, ensure_ascii=False) + "\n", encoding="utf-8")


def read_delay(path: str | os.PathLike[str]) -> Delay:
    """Read a delay.json that `longcast cohort` wrote, or one written by hand in the same form."""
    from longcast._core.validation import validated  # pydantic is slow to import

    remedy = "Correct it, or use the delay.json that `longcast cohort` writes."
    try:
        with Path(path).open("rb") as file:
            stored = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the path.") from error
    if len(stored) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over 16 MB, the limit for a delay. {remedy}")
    try:
        content = json.loads(stored)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON file ({error}). {remedy}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no shape, scale and share. {remedy}")
    version = content.pop("format_version", FORMAT_VERSION)
    if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(
            f"{path} has format version {version!r}, and this release reads version {FORMAT_VERSION}. "
            "Upgrade Longcast, or fit the delay again."
        )
    known = [known.name for known in fields(Delay)]
    if unknown := next((key for key in content if key not in known), None):
        raise InputError(f"{path}: a delay has no '{unknown}'.{suggestion(unknown, known)} {remedy}")
    delay: Delay = validated(Delay, content, str(path), remedy)
    return delay
