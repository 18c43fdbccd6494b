"""Weekly paths as daily ones, for a hub that counts its horizons in days."""

from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.seeds import generator
from longcast.pipeline.run import ForecastRun
from longcast.planning.shares import WINDOW, multinomial_split, share_paths


class DailyPaths:
    """Each week's count is dealt to its days by the location's recent pattern of weekdays."""

    def __init__(self, run: ForecastRun) -> None:
        archive, origin = run.task.archive, run.panel.origin
        feeds = [feed for feed in archive.feeds if feed.series == archive.target]
        if not feeds or any(feed.steps.freqstr != "D" for feed in feeds):
            raise InputError(
                f"{option('hub')}: its horizons are days, and the target is not counted daily. Give daily counts."
            )
        past = pd.period_range(end=calendar.last_day(origin), periods=7 * WINDOW, freq="D")
        reported = sum(
            pd.DataFrame(feed.reported(run.panel.as_of or date.today()), columns=feed.steps)
            .reindex(columns=past)
            .to_numpy()
            for feed in feeds
        )
        self.past = dict(zip(archive.locations, np.where(reported < 0, np.nan, reported), strict=True))
        self.forecast, self.seed = run.primary_forecast, run.task.seed
        self.periods = calendar.following(past[-1], 7 * run.panel.horizon)

    def paths(self, location: str) -> np.ndarray:
        """Draw × day."""
        weeks, random = self.forecast.by_location[location], generator(self.seed, "days", location)
        shares = share_paths(self.past[location].reshape(-1, 7), weeks.shape[1], len(weeks), random)
        return multinomial_split(weeks, shares, random).reshape(len(weeks), -1)
