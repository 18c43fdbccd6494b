"""The forecasts that earlier runs issued, beside what happened."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._forecasting.issued import POINTS, Issued
from longcast.pipeline.recorded import Recorded
from longcast.pipeline.run import ForecastRun

COLUMNS = ["issued", "replay", "model_id", "target", "horizon", "target_end_date", *POINTS, "observed"]
REMEMBERED = 60  # origins


def remembered(earlier: Sequence[Issued], new: Issued) -> list[Issued]:
    """Keep, for each origin, the last forecast that was issued before any of its outcomes was in."""
    if any(old.is_comparable(new) and old.origin > new.origin for old in earlier):
        return list(earlier)
    kept = [old for old in earlier if not (old.is_comparable(new) and old.origin == new.origin)]
    return [*kept, new][-REMEMBERED:]


def _settled(current: ForecastRun) -> pd.DataFrame:
    """Return the target by period and location, less what the forecast took for broken or still filling in."""
    counts = current.panel.counts
    values = current.task.outcomes(counts)
    rows = {name: row for row, name in enumerate(counts.locations)}
    for history in current.panel.histories:
        sound = np.isfinite(np.pad(history.target, (0, values.shape[1]), constant_values=np.nan))
        values[rows[history.location], ~sound[: values.shape[1]]] = np.nan
    return pd.DataFrame(values.T, counts.periods, counts.locations)


def outcome_table(earlier: Sequence[Issued], now: Issued, current: ForecastRun) -> pd.DataFrame:
    """Return each figure that can now be checked, against the locations that it was issued for.

    Beside the `COLUMNS` of outcomes.csv, `shown` is the outcome with small counts from records masked.
    """
    settled, rows = _settled(current), []
    recorded = Recorded.from_frames(settled, settled, settled, mask=current.from_records)
    for issued in filter(now.is_comparable, earlier):
        periods, places = issued.periods, issued.locations
        made = (pd.Timestamp(issued.as_of).as_unit("ns"), issued.replay, issued.model)
        share = 1 if current.kind.adds_over_locations else 1 / len(places)
        happened = settled.reindex(index=periods, columns=places).sum(axis=1, skipna=False) * share
        figures = [
            ("incident", step, periods[step - 1 : step], points)
            for step, points in enumerate(issued.points, 1)
        ]
        figures += [("total", len(periods), periods, issued.total)] if issued.total else []
        for target, horizon, span, points in figures:
            if np.isfinite(observed := happened[span].sum(skipna=False)):
                end = pd.Timestamp(calendar.last_day(span[-1])).as_unit("ns")
                shown = float(recorded.total(places, span).value) * share
                rows.append((*made, target, horizon, end, *points, observed, shown))
    return pd.DataFrame(rows, columns=[*COLUMNS, "shown"]).round(
        dict.fromkeys([*POINTS, "observed", "shown"], 3)
    )
