"""The options of `forecast` that submit to a hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

from longcast._core.options import Option
from longcast.options.common import DateInput, PathLike

# The next period's end, and two weeks for its count to arrive.
USUAL_MAX_AGE_DAYS = {"month": 45, "week": 21}


@dataclass(frozen=True, kw_only=True)
class HubOptions:
    heading: ClassVar[str] = "Hubs"

    hub: Annotated[
        PathLike | None, Option("Submit to this hubverse hub, or start one in an empty folder.", "DIR")
    ] = None
    hub_model: Annotated[str | None, Option("The name to submit under.", "TEAM-MODEL")] = None
    hub_round: Annotated[DateInput | None, Option("The hub's round, if not the next one due.", "DATE")] = None
    hub_target: Annotated[str | None, Option("The hub's target, if it has several.", "NAME")] = None
    hub_location: Annotated[str | None, Option("The hub's name for all locations together.", "NAME")] = None
    hub_horizon: Annotated[int | None, Option("The hub's horizon for the round's own week.", "N")] = None
    hub_task: Annotated[Sequence[str], Option("The value of another task column.", "NAME=VALUE")] = ()
    hub_replace: Annotated[bool, Option("Replace this model's earlier file for the round.")] = False
    max_age_days: Annotated[
        int | dict[str, int] | None,
        Option(
            "Older data are stale, and are not submitted. It is 45 days by default, or 21 for weeks.",
            "N",
            0,
            36_500,
        ),
    ] = None

    def max_age(self, series: str, usual: int) -> int:
        """Return the age in days past which a series is stale: the user's limit, or else the `usual` one."""
        from longcast._core.tables.schema import header_key  # too slow for `--help`

        if not isinstance(self.max_age_days, dict):
            return usual if self.max_age_days is None else self.max_age_days
        limits = {header_key(name): days for name, days in self.max_age_days.items()}
        return limits.get(header_key(series), usual)
