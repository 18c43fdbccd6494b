"""Join counts files into one archive."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.archive import ALL, CASES, SIMULATED_DATA, Archive
from longcast._core.counts.feed import Feed, FeedKind
from longcast._core.counts.files import DATE, LOCATION, RELEASE, CountsFile, check_unique, read_file
from longcast._core.counts.places import Places, match_places
from longcast._core.counts.steps import row_frequency
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.masking import is_from_records
from longcast._core.names import names_a_rate
from longcast._core.notices import Notices
from longcast._core.options import CountsOptions
from longcast._core.tables import Column, Schema, TableReader, TableSource, matching_columns
from longcast._core.tables.schema import header_key, plain_name

MAX_CELLS = 50_000_000  # locations × days, weeks or months, per series


def _share_remedy() -> str:
    return (
        f"To forecast from cases alone, pass {option('share')}: 0.22 (22%) is the share of US service members' "
        "infections followed by any new related diagnosis, and 0.01 (1%) the share of England's cases that "
        "got a Long COVID code."
    )


def read_counts(
    sources: Sequence[TableSource],
    options: CountsOptions,
    extra: Iterable[str] = (),
    cases_alone: bool = False,
) -> Archive:
    """Read the target, the driver, and those `extra` columns (names, or patterns with *) that exist.

    With `cases_alone`, the target may be absent or empty.
    """
    if not sources:
        raise InputError("No counts were given. Name at least one table.")
    named = [
        options.target,
        *(options.drivers or [CASES]),
        options.date or DATE,
        options.location or LOCATION,
    ]
    hints = Schema("counts", tuple(Column(name) for name in named))
    tables = [TableReader(source, hints, options.parsing) for source in sources]
    target, driver = _roles(tables, options, cases_alone)
    wanted = [*filter(None, [target, driver]), *options.drivers, *_matching(tables, extra)]
    wanted = list({header_key(name): name for name in reversed(wanted)}.values())[::-1]
    declared = (*options.cumulative, *options.new_counts)
    rates = [name for name in wanted if names_a_rate(name) and not _named(name, declared)]
    options = replace(options, rate=(*options.rate, *rates))
    files = [read_file(table, _held(table, wanted), options) for table in tables]
    if target and not any(target in file.series and file.rows[target].notna().any() for file in files):
        if not (cases_alone and driver):
            raise InputError(
                f"Column '{target}' is empty. Fill it or name another with {option('target')}. {_share_remedy()}"
            )
        files, target = (
            [replace(f, series=[name for name in f.series if name != target]) for f in files],
            None,
        )
    if len({file.name for file in files}) < len(files):
        files = [replace(file, name=f"{file.name} ({number})") for number, file in enumerate(files, 1)]
    lead = target or driver or ""
    places = match_places(files, lead, options.only, options.closed)
    feeds = [feed for file in files for feed in _feeds(file, places, options)]
    notes = [*(note for file in files for note in file.notes), *places.notes, *_summing_notes(feeds, options)]
    for feed in feeds:
        if (
            feed.series in (target, driver)
            and feed.kind == "count"
            and not _named(feed.series, options.new_counts)
        ):
            _refuse_running_totals(feed)
    own_weeks = [f.steps.freqstr for f in feeds if f.series == lead and f.steps.freqstr.startswith("W")]
    frequency = own_weeks[0] if own_weeks and options.period == "week" else calendar.frequency(options.period)
    simulated = any(table.position(SIMULATED_DATA) is not None for table in tables)
    return Archive(
        feeds=feeds,
        locations=places.names or (ALL,),
        frequency=frequency,
        target=target,
        drivers=tuple(dict.fromkeys(filter(None, [driver, *options.drivers]))),
        notices=Notices().note(*notes),
        simulated=simulated,
        from_records=any(is_from_records(table.headers) for table in tables),
    )


def _named(series: str, names: Iterable[str]) -> bool:
    return header_key(series) in map(header_key, names)


def _roles(
    tables: Sequence[TableReader], options: CountsOptions, cases_alone: bool
) -> tuple[str | None, str | None]:
    headers = list(dict.fromkeys(header for table in tables for header in table.headers if header))

    def missing(name: str, remedy: str) -> InputError:
        return InputError(
            f"{listing(table.name for table in tables)}: there is no column '{name}', only "
            f"{listing(headers, 12)}.{suggestion(name, headers)} {remedy}"
        )

    driver = next(iter(options.drivers), None)
    for key in ("date", "location", "driver", "rate", "cumulative", "new_counts"):
        value = options.drivers if key == "driver" else getattr(options, key)
        for name in [value] if isinstance(value, str) else value or ():
            if not _named(name, headers):
                raise missing(name, f"Correct {option(key)}.")
    if options.driver is None and _named(CASES, headers) and not _named(options.target, [CASES]):
        driver = CASES
    if driver and _named(driver, [options.target]):
        raise InputError(
            f"'{driver}' can't be both {option('target')} and {option('driver')}. Leave out {option('driver')}."
        )
    if _named(options.target, headers):
        return options.target, driver
    if cases_alone and driver and options.target == CountsOptions.target:
        return None, driver
    raise missing(
        options.target,
        f"Name what to forecast with {option('target')}. {_share_remedy() if driver else ''}".strip(),
    )


def _matching(tables: Sequence[TableReader], patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        headers = [header for table in tables for header in table.headers]
        found = sorted(map(plain_name, matching_columns(headers, pattern)))
        yield from found if "*" in pattern else [pattern][: len(found)]


def _held(table: TableReader, wanted: Sequence[str]) -> list[str]:
    held = [name for name in wanted if table.position(name) is not None]
    if not held:
        raise InputError(
            f"{table.name} has none of the columns in use ({listing(wanted)}); it has {listing(table.headers)}. "
            f"Name one with {option('driver')} or {option('target')}, or leave the file out."
        )
    return held


def _feeds(file: CountsFile, places: Places, options: CountsOptions) -> Iterator[Feed]:
    place = places.positions(file)
    rows = file.rows[place >= 0]
    if rows.empty:
        return
    keys = pd.DataFrame({"place": place[place >= 0], "release": rows.get(RELEASE, 0), "day": rows[DATE]})
    check_unique(file, keys)
    for series in file.series:
        kinds: dict[FeedKind, Sequence[str]] = {
            "rate": options.rate,
            "level": options.level,
            "cumulative": options.cumulative,
        }
        kind: FeedKind = next((kind for kind, names in kinds.items() if _named(series, names)), "count")
        # A weekly or monthly series may share a file with daily ones, blank on the other days.
        filled = rows[series].notna()
        sparse = 3 <= rows[DATE][filled].nunique() < rows[DATE].nunique() / 4
        own = filled if sparse else pd.Series(True, rows.index)
        days = rows[DATE][own]
        steps = days.dt.to_period(row_frequency(days, options, file.name, kind == "rate"))
        span = pd.period_range(steps.min(), steps.max())
        if len(span) * places.count > MAX_CELLS:
            raise InputError(
                f"{file.name}: {places.count:,} locations × {len(span):,} dates is over the limit of "
                f"{MAX_CELLS:,} cells. Sum the rows to months, or pick locations with {option('only')}."
            )
        yield Feed(
            series,
            file.name,
            kind,
            span,
            places.count,
            keys["place"][own].to_numpy(),
            steps.array.asi8 - span.asi8[0],
            rows[series][own].to_numpy(),
            rows[RELEASE][own].to_numpy() if RELEASE in rows else None,
            area=np.zeros(places.count, int) if not file.has_locations and places.count > 1 else None,
        )


def _summing_notes(feeds: Sequence[Feed], options: CountsOptions) -> Iterator[str]:
    for series in dict.fromkeys(feed.series for feed in feeds):
        sources = [feed.source for feed in feeds if feed.series == series]
        if len(sources) > 1 and (not options.sum or _named(series, options.rate)):
            raise InputError(
                f"'{series}' is in both {sources[0]} and {sources[1]}. Keep it in one, or pass {option('sum')} to add "
                "counts over the periods that they share."
            )
        if len(sources) > 1:
            yield f"{series} is the sum of {len(sources)} files, over the periods that they share."


def _refuse_running_totals(feed: Feed) -> None:
    grid = feed.reported(date.max)
    changes = np.diff(pd.DataFrame(grid.T).ffill().to_numpy().T)
    rises, falls = (changes > 0).sum(axis=1), (changes < 0).sum(axis=1)
    rising = (rises >= 8) & (falls <= rises // 30)
    if 2 * rising.sum() <= (rises + falls >= 8).sum():
        return
    # Steady growth only rises too. Totals start from about one step's count, or rise very unevenly.
    values = grid[rising.argmax()]
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    steps = steps[steps > 0]
    if values[0] <= 2 * steps[:4].max() or np.diff(np.log(steps)).std() > 0.15:
        raise InputError(
            f"{feed.source}: '{feed.series}' only ever rises, like a running total. If it is one, pass "
            f"{option('cumulative', feed.series)}. If these really are new counts, pass "
            f"{option('new_counts', feed.series)}."
        )
