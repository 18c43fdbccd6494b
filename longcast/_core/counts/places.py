"""Which locations a run has, and whose rows of a driver each of them takes."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.counts.reading import NOWHERE, Reading, SeriesRows
from longcast._core.counts.repeats import are_copies, combined, names_a_sampling_site, once
from longcast._core.counts.steps import Stepped
from longcast._core.counts.totals import find_totals
from longcast._core.errors import InputError, listing, suggestion
from longcast._core.names import place_key

MAX_LOCATIONS = 40_000
MIN_MISSED = 15  # a place has stopped, or not yet started, once its pace would have given this many
PACE_DAYS, HANDOVER_DAYS = 120, 62

Above = dict[str, list[str]]  # each place's key, with those of the areas above it, the finest first


def check_named(reading: Reading, known: Collection[int]) -> None:
    """Refuse an option that names a place which the input lacks."""
    options = reading.options
    # A schedule goes on when a total's row is no longer sent. One that is misspelt still meets the test for totals.
    if lost := [name for name in options.total if reading.places.get(place_key(name)) not in known]:
        reading.notices.note(f"{option('total')} names {listing(lost)}, which the input lacks.")
    for key in ("only", "closed", "keep"):
        for name in getattr(options, key):
            if reading.places.get(place_key(name)) not in known:
                names = sorted(map(reading.place_name, known))
                held = (
                    f"The input has {listing(names)}."
                    if names
                    else f"The input has no location column; name one with {option('location')}."
                )
                raise InputError(
                    f"{option(key)}: there is no location '{name}'.{suggestion(name, names)} {held}"
                )


def renaming(reading: Reading) -> dict[int, int]:
    """Return the number of each renamed place's final name."""
    pairs, moves = reading.options.pairs("rename"), {}
    known = list(map(reading.place_name, reading.places.values())) if pairs else []
    for old, new in pairs:
        if not reading.named_places([old]) and place_key(old) not in (place_key(name) for _, name in pairs):
            raise InputError(
                f"{option('rename')}: there is no location '{old}'.{suggestion(old, known)} The input has "
                f"{listing(sorted(known))}."
            )
        numbers = reading.place_numbers(pd.Series([old, new]), are_leading=False).tolist()
        reading.spellings[numbers[1]][new] = np.iinfo(np.int32).max
        moves[numbers[0]] = numbers[1]
    for _ in pairs:
        moves = {old: moves.get(new, new) for old, new in moves.items()}
    return moves


def renamed(part: SeriesRows, moves: dict[int, int], reading: Reading) -> SeriesRows:
    """Join the rows of places that get one name. Where both have a figure they add up, unless they are copies."""
    rows = part.rows
    if not moves or not (is_moved := rows["place"].isin([*moves, *moves.values()])).any():
        return part
    moved = rows[is_moved]
    # Blanks before a place opened or after it closed say nothing about the other.
    filled = moved["date"].where(moved["value"].notna()).groupby(moved["place"].to_numpy())
    moved = moved[moved["date"].between(filled.transform("min"), filled.transform("max"))]
    moved = moved.assign(place=moved["place"].map(lambda place: moves.get(place, place)))
    joined = [
        once(own) if are_copies(own) else combined(own, reading.kinds[part.series] == "rate")
        for _, own in moved.groupby("place")
    ]
    return part.with_rows(pd.concat([rows[~is_moved], *joined]))


def choose_places(pieces: Sequence[Stepped], hierarchy: Above, reading: Reading) -> list[int]:
    """Return the lead series' places in order of name, less totals, copies and those that have closed."""
    options, keys = reading.options, list(reading.places)
    places = sorted(
        {int(place) for piece in pieces for place in piece.places},
        key=lambda place: keys[place] if keys else "",
    )
    if len(places) > MAX_LOCATIONS:
        raise InputError(
            f"There are {len(places):,} locations; the limit is {MAX_LOCATIONS:,}. Check {option('location')}."
        )
    declared, closed = reading.named_places(options.total), reading.named_places(options.closed)
    places = [place for place in places if place not in declared]
    if len(places) > 1 and reading.kinds[reading.lead] != "rate":
        grid, steps = _grid(pieces, places, reading)
        own = (
            [i for i, place in enumerate(places) if place in reading.named_places(options.keep)]
            if options.keep
            else []
        )
        names = [reading.place_name(place) for place in places]
        regions = {key for above in hierarchy.values() for key in above} - hierarchy.keys()
        gone = (
            []
            if options.only
            else _totals(
                grid,
                names,
                {i for i, place in enumerate(places) if keys[place] in regions},
                own,
                pieces[0].source,
                reading,
            )
        )
        free = np.setdiff1d(
            np.arange(len(places)), [*gone, *own, *(i for i, place in enumerate(places) if place in closed)]
        )
        if pairs := list(_successions(grid[free], [names[i] for i in free], steps)):
            old, new = pairs[0]
            raise InputError(
                f"{pieces[0].source}: {listing((f'{old} stops as {new} starts' for old, new in pairs), 4)}, so "
                "one place may count twice. If it was renamed, join its names with "
                f"{option('rename', f'{old}={new}')}. If these are two places, pass {option('closed', old)}, "
                f"or {option('keep', old)} if it will report again."
            )
        places = np.delete(places, gone).tolist()
    if closed:
        reading.notices.note(
            f"{listing(map(reading.place_name, dict.fromkeys(closed)))}: left out as closed, in the past too."
        )
    if not (places := [place for place in places if place not in closed]):
        raise InputError(
            f"{option('closed' if closed else 'total')} leaves no location to forecast. Name fewer."
        )
    return places


def _grid(
    pieces: Sequence[Stepped], places: Sequence[int], reading: Reading
) -> tuple[np.ndarray, pd.PeriodIndex]:
    """Return new counts by place, in the coarsest step that the pieces have."""
    frequency = min((piece.steps.freqstr for piece in pieces), key=lambda name: "MWD".index(name[0]))
    ordinals = [piece.steps.asfreq("D", "end").asfreq(frequency).asi8 for piece in pieces]
    first, last = min(own[0] for own in ordinals), max(own[-1] for own in ordinals)
    grid = np.full((len(places), last - first + 1), np.nan)
    for piece, own in zip(pieces, ordinals, strict=True):
        values = pd.DataFrame(piece.grid().T)
        if reading.kinds[reading.lead] == "cumulative":
            values = values.ffill(limit_area="inside").diff()
        binned = (
            values.groupby(own - first).sum(min_count=1)
            if piece.steps.freqstr != frequency
            else values.set_axis(own - first)
        )
        rows = pd.Index(places).get_indexer(piece.places)
        cells, added = np.ix_(rows[rows >= 0], binned.index), binned.to_numpy().T[rows >= 0]
        grid[cells] = np.where(np.isnan(added), grid[cells], np.nan_to_num(grid[cells]) + added)
    return grid, pd.period_range(pd.Period(ordinal=first, freq=frequency), periods=grid.shape[1])


def _totals(
    grid: np.ndarray,
    names: Sequence[str],
    regions: Collection[int],
    own: Sequence[int],
    source: str,
    reading: Reading,
) -> list[int]:
    totals = find_totals(grid, names, regions, own)
    gone = [*totals.sums, *totals.copies]
    if totals.unconfirmed:
        name = names[totals.unconfirmed[0]]
        raise InputError(
            f"{source}: {listing(repr(names[i]) for i in totals.unconfirmed)} may be a total of other locations, which "
            f"would count twice, but the figures don't confirm it. Pass {option('total', name)} to leave it out, "
            f"{option('only', name)} to forecast it alone, or {option('keep', name)} if it is a place of its own."
        )
    if totals.exceeded is not None:
        largest = [names[i] for i in np.argsort(-np.nansum(grid, axis=1), kind="stable") if i not in gone]
        raise InputError(
            f"{source}: the locations add up to far more than '{names[totals.exceeded]}', so some must be sums "
            f"of others, which would count twice. The largest are {listing(largest, 4)}. Name every sum with "
            f"{option('total')}, or pick the locations with {option('only')}."
        )
    if totals.sums:
        sums = [names[i] for i in totals.sums]
        reading.notices.note(
            f"{listing(sums)}: left out as sums of other locations, so that nothing is counted twice."
        )
    for copy, original in totals.copies.items():
        reading.notices.note(
            f"{names[copy]} has exactly the figures of {names[original]}, so they count once, as {names[original]}."
        )
    if gone:
        reading.settle("total", *(names[i] for i in gone))
    return gone


def _successions(grid: np.ndarray, names: Sequence[str], steps: pd.PeriodIndex) -> Iterator[tuple[str, str]]:
    """Yield each place that stops as another starts at its level, with that other."""
    days = (calendar.last_days(steps[:1]) - calendar.first_days(steps[:1])).astype(int)[0] + 1
    window, count = max(PACE_DAYS // days, 1), grid.shape[1]
    is_active = grid > 0
    first, last = is_active.argmax(axis=1), count - 1 - is_active[:, ::-1].argmax(axis=1)
    running = np.pad(np.fmax(grid, 0).cumsum(axis=1), [(0, 0), (1, 0)])
    rows, length = np.arange(len(grid)), np.minimum(window, last - first + 1)
    opening, closing = (
        running[rows, first + length],
        running[rows, last + 1] - running[rows, last + 1 - length],
    )
    is_known = np.isfinite(grid)
    first_row, last_row = is_known.argmax(axis=1), count - 1 - is_known[:, ::-1].argmax(axis=1)
    is_live = is_active.any(axis=1)
    stops = np.flatnonzero(
        is_live
        & (last < count - 1)
        & (~is_known[:, -1] | (closing / length * (count - 1 - last) >= MIN_MISSED))
    )
    starts = np.flatnonzero(
        is_live & (first > 0) & (~is_known[:, 0] | (opening / length * first >= MIN_MISSED))
    )
    # Where places open and close all the time, some will do so together by chance, and only their names can tell.
    is_churning = (len(set(last[stops] * days // 30)) - 1) * (
        len(set(first[starts] * days // 30)) - 1
    ) > count * days / 90
    codes = np.array([_code(names[new]) for new in starts.tolist()], object)
    for old in stops.tolist():
        gap = (first[starts] - last[old]) * days
        ratio = np.log(opening[starts] / length[starts] * length[old] / closing[old])
        is_alike = np.abs(ratio) < np.log(1.5) + 2 * np.sqrt(1 / opening[starts] + 1 / closing[old])
        # A small place may end or begin with rows of zero.
        is_soon = (gap <= HANDOVER_DAYS) | (np.abs(first_row[starts] - last_row[old]) * days <= HANDOVER_DAYS)
        is_next = (gap >= 0) & is_soon & (first[starts] > first[old]) & is_alike & (not is_churning)
        is_next |= (gap > 0) & (codes == _code(names[old]))
        if is_next.any():
            yield (
                names[old],
                names[int(starts[np.where(is_next, np.abs(ratio) + gap / 1000, np.inf).argmin()])],
            )


def _code(name: str) -> str:
    """Return a name without what a spreadsheet changes: leading zeros, and punctuation."""
    return re.sub(r"\W|\.0$", "", place_key(name)).lstrip("0")


def areas_for(
    part: SeriesRows, places: Sequence[int], peers: set[int], hierarchy: Above, reading: Reading
) -> tuple[SeriesRows, np.ndarray]:
    """Return a further series, with the place of it that each location takes: its own, its region's or the only one.

    `peers` are all the places that the lead series has. A location that has none gets a number that no place has.
    """
    held, keys, options = set(part.rows["place"].unique().tolist()), list(reading.places), reading.options
    totals = set(reading.named_places(reading.settled.get("total", options.total)))
    if (
        totals
        and (filled := set(part.rows["place"][part.rows["value"].notna()].tolist()))
        and filled <= totals
    ):
        held = filled
    if held <= {NOWHERE}:
        if len(places) > 1:
            reading.described.append(f"{part.series} has no locations, so every location uses its figures.")
        return part, np.full(len(places), NOWHERE)
    if held >= set(places):
        return part, np.array(places)
    if places != [NOWHERE]:
        by_code = {_code(keys[place]): place for place in held - set(places)}
        areas = [
            next(
                (
                    area
                    for area in [
                        place,
                        by_code.get(_code(keys[place])),
                        *reading.named_places(hierarchy.get(keys[place], [])),
                    ]
                    if area in held
                ),
                len(keys),
            )
            for place in places
        ]
        if held.intersection(areas):
            if any(area not in (place, len(keys)) for area, place in zip(areas, places, strict=True)):
                reading.described.append(f"Locations take {part.series} from the areas that they are in.")
            return part, np.array(areas)
    chosen = held.intersection(reading.named_places(options.only)) or held
    names = sorted(map(reading.place_name, chosen))
    if len(chosen) == 1 and not chosen & (peers - totals):
        reading.described.append(f"{part.series} is that of {names[0]} for every location.")
        return part, np.full(len(places), chosen.pop())
    is_rate = reading.kinds[part.series] == "rate"
    if is_rate and (options.sum or all(names_a_sampling_site(name, part.series) for name in names)):
        reading.described.append(f"{part.series} is the mean of {listing(names)}.")
        return part.with_rows(combined(part.rows.assign(place=NOWHERE), True)), np.full(len(places), NOWHERE)
    own = (
        "the target has none"
        if places == [NOWHERE]
        else f"none of the target's locations ({listing(map(reading.place_name, places), 4)})"
    )
    pick = option("only", names[0]) if places == [NOWHERE] else option("where", f"{part.location}={names[0]}")
    remedies = [f"Pick the one that matches with {pick}"]
    if is_rate:
        remedies.append(f"average them with {option('sum')}")
    if places != [NOWHERE]:
        remedies += [f"say which place is in which with {option('hierarchy')}", "spell the names alike"]
    raise InputError(
        f"{part.source} has {part.series} for {listing(names, 4)}, and {own}. {listing(remedies, last='or')}."
    )
