"""Look at files that nobody has described yet, and propose the options that read them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from longcast._core.counts.archive import CASES, Archive
from longcast._core.counts.join import read_tables
from longcast._core.counts.layout import CODE, Layout
from longcast._core.counts.reading import Reading, is_among
from longcast._core.counts.sources import MAX_LISTED_VALUES, find_series, open_layouts
from longcast._core.errors import InputError
from longcast._core.names import (
    OTHER_DISEASES,
    may_lead,
    measure_in,
    names_a_place,
    names_a_rate,
    names_a_running_total,
    says,
)
from longcast._core.options import CountsOptions
from longcast._core.tables import TableSource

# The likeliest first. The word lists are model-compiled.
TARGETS = (
    r"long.?covid|post.?covid|pasc|u09\.?9?",
    "diagnos[ie]s|referrals|new patients",
    "(hospital)?admissions|hospitali[sz]ations|hosp",
    "cases",
)
MAX_DRIVERS = 3
MIN_MONTHS = 8  # a shorter history is better forecast by week


def read_as_proposed(sources: Sequence[TableSource], options: CountsOptions) -> tuple[Archive, Reading]:
    """Read the files, choosing the target, the drivers and the period where the defaults aren't there.

    `Reading.settled` has these choices, and the options for what the files' evidence settled.
    """
    proposed = _series_options(open_layouts(sources, options), options)
    try:
        archive, reading = _read(sources, options, proposed)
    except InputError:
        # A driver that nobody asked for must not stand in the way.
        if not proposed.pop("driver", None):
            raise
        archive, reading = _read(sources, options, proposed)
    steps = [feed.steps for feed in archive.feeds if feed.series == archive.target]
    days = max((own[-1].end_time - own[0].start_time).days for own in steps)
    if (
        options.period == "month"
        and days < 30 * MIN_MONTHS
        and all(feed.steps.freqstr != "M" for feed in archive.feeds)
    ):
        return _read(sources, options, proposed | {"period": "week"})
    return archive, reading


def propose_options(sources: Sequence[TableSource], options: CountsOptions | None = None) -> dict[str, Any]:
    """Return the options that settle how these files are read, beside any that are given."""
    return read_as_proposed(sources, options or CountsOptions())[1].settled


def _read(
    sources: Sequence[TableSource], options: CountsOptions, proposed: dict[str, Any]
) -> tuple[Archive, Reading]:
    reading = Reading(replace(options, **proposed), settled=dict(proposed))
    return read_tables(open_layouts(sources, reading.options), reading), reading


def _series_in(layout: Layout) -> list[str]:
    """Return what a table could be asked for: the values of a column of measures, or its columns of figures."""
    texts = [name for name in layout.texts if not names_a_place(name)]
    layout.load_labels(texts)
    for header in texts:
        values = list(layout.labels(header).dropna().unique())
        if len(values) <= MAX_LISTED_VALUES and len({measure_in(value) for value in values} - {""}) > 1:
            return values
    if not layout.date_parts or layout.location_columns:
        return [layout.title] if measure_in(layout.title) else []
    return [
        name
        for name in layout.figures
        if not says(name, f"{CODE}|population|year") and not name.count(".") > 1
    ]


def _series_options(files: Sequence[Sequence[Layout]], options: CountsOptions) -> dict[str, Any]:
    found = find_series(files, options, ())
    names = [name for layouts in files for layout in layouts for name in _series_in(layout)]
    names = [name for name in dict.fromkeys(names) if not says(name, OTHER_DISEASES)]
    plain = [
        name for name in names if not names_a_running_total(name) and not says(name, "total|smoothed")
    ] or names
    proposed: dict[str, Any] = {}
    if options.target not in found and options.target == CountsOptions.target:
        free = [name for name in plain if not is_among(name, options.drivers)]
        for choices in [*([name for name in free if says(name, words)] for words in TARGETS), free]:
            if len(choices := [name for name in choices if not names_a_rate(name)] or choices) == 1:
                proposed["target"] = choices[0]
            if choices:
                break
    target = proposed.get("target", options.target)
    if options.driver is None and CASES not in found:
        drivers = [name for name in plain if may_lead(name) and not is_among(name, [target])]
        if drivers:
            proposed["driver"] = drivers[:MAX_DRIVERS]
    return proposed
