"""An earlier run's counts, beside the same cells as they stand today.

A cell counts as changed only if a source row did. A period that merely gained a row, or whose estimate moved with
the date, is no revision.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts import Archive, Counts
from longcast._core.counts.source_rows import source_rows, with_rows
from longcast._core.errors import InputError
from longcast.scheduled.stored import StoredRun, period_rows

COLUMNS = ["series", "location", "date", "was", "now"]
ROW_KEY = ["series", "file", "location", "start", "end"]
RELEASE_ORIGINS = 12


def earlier_releases(runs: Sequence[StoredRun], reading: str) -> dict[date, pd.DataFrame]:
    """Return the rows of the first and last sound run of each recent origin, which show how reports arrive."""
    by_origin: dict[date, list[StoredRun]] = {}
    for run in runs:
        if run.schedule.reading == reading and not run.schedule.shrunk:
            by_origin.setdefault(run.schedule.forecast.origin, []).append(run)
    chosen = (run for same in list(by_origin.values())[-RELEASE_ORIGINS:] for run in (same[0], same[-1]))
    return {run.schedule.forecast.as_of: run.rows for run in chosen if run.rows is not None}


def aligned(counts: Counts, name: str, like: Counts) -> np.ndarray:
    """Return a series on the locations and periods of `like`."""
    frame = pd.DataFrame(counts.series.get(name, np.nan), counts.locations, counts.periods)
    return frame.reindex(index=like.locations, columns=like.periods).to_numpy()


def _differs(was: np.ndarray, now: np.ndarray) -> np.ndarray:
    return np.isfinite(was) & ~np.isclose(was, now, rtol=1e-9, atol=0)


@dataclass(frozen=True, kw_only=True)
class Revisions:
    run: StoredRun
    archive_then: Archive
    archive_revised: Archive  # the rows of then, with today's values
    then: Counts
    now: Counts
    today: Mapping[str, np.ndarray]  # the cells of `then`, with today's value where a row has changed

    @classmethod
    def since(cls, run: StoredRun, archive: Archive, day: date) -> "Revisions | None":
        """Compare today's archive with a run's. None if its counts are lost, or are by another period."""
        if run.rows is None or run.schedule.forecast.frequency != archive.period(day).freqstr:
            return None
        now, as_of = archive.at(day), run.schedule.forecast.as_of
        # Rows by period match those that version 1 stored.
        rows = pd.concat([source_rows(archive, day), period_rows(now.frame(), archive.frequency)])
        revised = with_rows(archive, run.rows[ROW_KEY].merge(rows.drop_duplicates(ROW_KEY)))
        archive_then = with_rows(archive, run.rows)
        try:
            then = archive_then.at(as_of)
        except InputError:
            return None
        kept = revised.at(as_of) if revised.feeds else now
        today = {}
        for name in filter(then.series.__contains__, archive.watched):
            was, stands = then.series[name], aligned(now, name, then)
            today[name] = np.where(_differs(was, aligned(kept, name, then)), stands, was)
        return cls(
            run=run, archive_then=archive_then, archive_revised=revised, then=then, now=now, today=today
        )

    def table(self) -> pd.DataFrame:
        """Return revisions.csv."""
        parts, dates = [], calendar.table_dates(self.then.periods).astype("datetime64[ns]")
        for name, today in self.today.items():
            was = self.then.series[name]
            places, periods = cells = np.nonzero(_differs(was, today))
            columns = [name, np.array(self.then.locations)[places], dates[periods], was[cells], today[cells]]
            parts.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)
