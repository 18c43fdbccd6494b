"""The keys that only `longcast run` uses. Every option of `forecast` is a key too."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from longcast._core.options import Help
from longcast.options.forecast import ForecastSettings

# A run file's tables, each named after the function that it calls, and which of their keys are paths.
STEPS = ("cohort", "wearables", "risk_predict", "severity_predict")
STEP_PATHS = ("codes", "export", "timezones", "study", "model", "backbone")

RUN_BOUNDS = {"keep_runs": (1, 100_000), "after_timeout_seconds": (1, 86_400)}


@dataclass(frozen=True, kw_only=True)
class RunSettings(ForecastSettings):
    figures: Annotated[bool, Help("Write the report's figures as PNG too, for slides.")] = True
    # `records` and `after` may hold passwords.
    records: Any = field(default=None, repr=False)  # a Path, or a database URL as text
    cohort: dict[str, Any] = field(default_factory=dict)
    wearables: dict[str, Any] = field(default_factory=dict)
    risk_predict: dict[str, Any] = field(default_factory=dict)
    severity_predict: dict[str, Any] = field(default_factory=dict)
    max_age_days: Any = None  # one limit, or a table of them by series
    after: tuple[str, ...] = field(default=(), repr=False)
    after_timeout_seconds: int = 600
    keep_runs: int | None = None

    def for_forecast(self, **changes: Any) -> ForecastSettings:
        own = {key.name: getattr(self, key.name) for key in fields(ForecastSettings)}
        return ForecastSettings(**own | changes)
