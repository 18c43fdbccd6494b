"""An archive as plain rows, which a schedule stores with each run and reads back as releases."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.counts.archive import Archive
from longcast._core.counts.feed import Feed


def source_rows(archive: Archive, as_of: date) -> pd.DataFrame:
    """Return the known rows of every series, with those of unfinished steps; running totals as new counts.

    The columns are series, file (0 unless files are added up), location, start, end, value and half_width.
    """
    tables = []
    for feed in archive.feeds:
        grid, widths = feed.reported(as_of, archive.frequency, unfinished=True), feed.half_widths(as_of)
        places, steps = cells = np.nonzero(np.isfinite(grid))
        columns = {
            "series": feed.series,
            "file": _file_number(archive, feed),
            "location": np.array(archive.locations, object)[places],
            "start": feed.starts[steps],
            "end": feed.ends[steps],
            "value": grid[cells],
            "half_width": 0.0 if widths is None else widths[cells],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def with_rows(archive: Archive, rows: pd.DataFrame) -> Archive:
    """Return an archive of the same series that holds just these rows, and their locations."""
    rows = rows[rows["series"].isin(archive.series)]
    place, locations = pd.factorize(rows["location"])
    days = (rows["end"] - rows["start"]).dt.days + 1
    # Each weekday that ends a week makes a piece of its own, as do days (-1) and months (-2).
    calendars = np.select([days == 1, days == 7], [-1, rows["end"].dt.weekday], -2)
    feeds = []
    for (name, file, code), own in rows.assign(place=place).groupby(
        ["series", "file", calendars], sort=False
    ):
        frequency = {-1: "D", -2: "M"}.get(code) or calendar.frequency("week", code)
        steps = pd.PeriodIndex(own["end"], freq=frequency)
        is_shared = any(feed.shared for feed in archive.feeds if feed.series == name)
        feed = Feed(
            series=name,
            source=str(file),
            kind=archive.kind_of(name).value,
            steps=pd.period_range(steps.min(), steps.max()),
            place_count=len(locations),
            place=own["place"].to_numpy(),
            step=steps.asi8 - steps.asi8.min(),
            value=own["value"].to_numpy(float),
            half_width=own["half_width"].to_numpy(float) if own["half_width"].any() else None,
            area=np.arange(len(locations)) if is_shared else None,
        )
        feeds.append(feed)
    return replace(archive, feeds=feeds, locations=tuple(locations))


def with_earlier_runs(archive: Archive, runs: Mapping[date, pd.DataFrame], today: date) -> Archive:
    """Let the `source_rows` of earlier runs stand for the releases of files that have none.

    They show how reports arrive. Today's files alone decide which rows exist and what they hold.
    """
    runs = {day: rows for day, rows in runs.items() if day < today}
    if not runs:
        return archive
    runs[today] = source_rows(archive, today)
    rows = pd.concat([table.assign(release=pd.Timestamp(day)) for day, table in runs.items()])

    def remembered(feed: Feed) -> Feed:
        if feed.release is not None or feed.series not in archive.watched:
            return feed
        own = rows[(rows["series"] == feed.series) & (rows["file"] == _file_number(archive, feed))]
        place = pd.Index(archive.locations).get_indexer(own["location"])
        step = pd.Index(feed.ends).get_indexer(own["end"])
        past = Feed(
            series=feed.series,
            source=feed.source,
            kind=archive.kind_of(feed.series).value,
            steps=feed.steps,
            place_count=feed.place_count,
            place=place,
            step=step,
            value=own["value"].to_numpy(float),
            release=own["release"].to_numpy("datetime64[D]"),
        )
        is_same_step = feed.starts[step] == own["start"].to_numpy("datetime64[D]")
        return replace(feed, runs=past.where((place >= 0) & (step >= 0) & is_same_step))

    return replace(archive, feeds=[remembered(feed) for feed in archive.feeds])


def _file_number(archive: Archive, feed: Feed) -> int:
    sources = dict.fromkeys(other.source for other in archive.feeds if other.series == feed.series)
    return list(sources).index(feed.source)
