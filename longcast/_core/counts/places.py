"""Which locations a run has, and which rows belong to each."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.counts.archive import ALL, CASES
from longcast._core.counts.files import DATE, LOCATION, CountsFile
from longcast._core.counts.totals import total_locations
from longcast._core.errors import InputError, listing, suggestion

MAX_LOCATIONS = 40_000
TOTAL_NAMES = (ALL, "total", "grand total")


def place_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Places:
    names: tuple[str, ...]  # empty where the input has no locations
    notes: Sequence[str]
    only: Sequence[str] = ()

    @property
    def count(self) -> int:
        return max(1, len(self.names))

    def positions(self, file: CountsFile) -> np.ndarray:
        """Each row's location as an index into `names`, or -1 if it is not among them."""
        if not file.has_locations:
            return np.zeros(len(file.rows), int)
        codes, spellings = pd.factorize(file.rows[LOCATION])
        keys = pd.Index([place_key(name) for name in spellings])
        if self.names:
            return pd.Index(map(place_key, self.names)).get_indexer(keys)[codes]
        kept = keys.isin(list(map(place_key, self.only))) if self.only else np.ones(len(keys), bool)
        if keys[kept].nunique() != 1:
            raise InputError(
                f"{file.name} has locations ({listing(spellings, 4)}) and the target has none. "
                f"Pick the one that matches with {option('only')}."
            )
        return np.where(kept, 0, -1)[codes]


def _spellings(files: Sequence[CountsFile]) -> dict[str, str]:
    """Each location's commonest spelling, by its key."""
    columns = [file.rows[LOCATION] for file in files if file.has_locations]
    uses = pd.concat(columns).value_counts().sort_index().sort_values(kind="stable") if columns else {}
    return dict(sorted({place_key(name): name for name in uses.keys()}.items()))  # noqa: SIM118


def _check_named(key: str, given: Sequence[str], known: dict[str, str]) -> None:
    for name in given:
        if place_key(name) not in known:
            raise InputError(
                f"{option(key)}: there is no location '{name}'.{suggestion(name, known.values())} "
                + (
                    f"The input has {listing(known.values())}."
                    if known
                    else (f"The input has no location column; name one with {option('location')}.")
                )
            )


def match_places(
    files: Sequence[CountsFile], lead: str, only: Sequence[str], closed: Sequence[str]
) -> Places:
    """The locations of the files that hold the `lead` series."""
    leading = [file for file in files if lead in file.series]
    names, everywhere, notes = _spellings(leading), _spellings(files), []
    if len(names) > MAX_LOCATIONS:
        raise InputError(
            f"There are {len(names):,} locations; the limit is {MAX_LOCATIONS:,}. Check {option('location')}."
        )
    _check_named("only", only, names or everywhere)
    _check_named("closed", closed, names)
    if only:
        names = {key: name for key, name in names.items() if key in map(place_key, only)}
    elif len(names) > 1:
        if strays := [name for key, name in everywhere.items() if key not in names]:
            notes.append(f"{listing(strays, 5)} had no rows for {lead}, and so no forecast.")
        located = next(file for file in leading if file.has_locations)
        if totals := [names.pop(key) for key in total_locations(_by_location(located, lead), located.name)]:
            notes.append(
                f"{listing(totals, 8)}: left out as sums of other locations, so that nothing is counted twice."
            )
    if shut := [names.pop(key) for key in dict.fromkeys(map(place_key, closed)) if key in names]:
        if not names:
            raise InputError(f"{option('closed')} leaves no location to forecast. Name fewer.")
        notes.append(f"{listing(shut, 8)}: left out as closed, in the past too.")
    for file in files:
        if len(names) > 1 and not file.has_locations:
            if lead in file.series:
                raise InputError(
                    f"{file.name} has {lead} without locations, unlike another file. Add the column."
                )
            notes.append(f"{Path(file.name).name} has no locations, so every location uses its figures.")
        elif names and file.has_locations and not _spellings([file]).keys() & names.keys():
            raise InputError(
                f"{file.name} has none of the target's locations ({listing(names.values(), 4)}). "
                "Spell them the same in both files."
            )
    return Places(tuple(names.values()), notes, only)


def _by_location(file: CountsFile, lead: str) -> pd.DataFrame:
    """A column for each location's key, and a row for each series and date."""
    codes, spellings = pd.factorize(file.rows[LOCATION])
    places, keys = pd.factorize(pd.Index(map(place_key, spellings)), sort=True)
    days, dates = pd.factorize(file.rows[DATE], sort=True)
    cells, size = days * len(keys) + places[codes], len(dates) * len(keys)
    series = dict.fromkeys([lead, *({CASES} & set(file.series))])
    sums = [np.bincount(cells, file.rows[name].fillna(0), size) for name in series]
    return pd.DataFrame(np.reshape(sums, (-1, len(keys))).clip(min=0), columns=keys)
