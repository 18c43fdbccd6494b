"""Find the exports under a path, and sort each one's readings into scratch files by person."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from longcast._core.caller import option
from longcast._core.errors import InputError, counted, listing
from longcast._core.options import ParseOptions
from longcast._individual.devices import files
from longcast._individual.devices.formats import KNOWN_SUFFIXES, TABLE_SUFFIXES, read_files
from longcast._individual.devices.names import TAKEOUT_PART, holds_readings, person_of_entry
from longcast._individual.devices.owners import of_person, refuse_mixing, same_scheme, with_owners
from longcast._individual.devices.readings import DAY, PLAUSIBLE, RECORD, Batch, Context, Kind

MAX_PERSON_READINGS = 100_000_000
MAX_INTERVAL_SECONDS = 2 * DAY


@dataclass(frozen=True)
class Export:
    """What is read, or fails, as one."""

    paths: tuple[Path, ...]
    person: str | None = None  # whose it is, unless its files name several people
    chosen: bool = False  # the user named the person, so nobody else is wanted

    def __str__(self) -> str:
        return listing(self.paths, 3)

    @property
    def is_table(self) -> bool:
        return all(path.name.lower().endswith(TABLE_SUFFIXES) for path in self.paths)


@dataclass(slots=True)
class Holding:
    """One person's part of one export. Each kind of reading is in the file `prefix` + kind."""

    prefix: str
    device: str = ""
    readings: int = 0
    kinds: tuple[Kind, ...] = ()
    owners: tuple[frozenset[str], ...] = ()  # of its files
    by_table: bool = False  # a table names this person, and not a vendor's code for their account


@dataclass(frozen=True)
class Sorted:
    export: Export
    people: dict[str, list[Holding]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failure: str = ""


def find_exports(path: Path, person: str | None, skipped: Path | None = None) -> list[Export]:
    """With `person`, `path` is one export, to pick theirs from. Without, each entry of a folder is one person's."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [Export((path,), person, person is not None)]
    try:
        entries = [
            entry
            for entry in sorted(path.iterdir())
            if not files.is_clutter(entry.name)
            and (entry.is_dir() or entry.name.lower().endswith(KNOWN_SUFFIXES))
            and not (skipped and entry.resolve() == skipped.resolve())
        ]
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check its permissions.") from error
    if not entries:
        raise InputError(f"{path} holds no zip, XML, JSON or table files. Check the path.")
    if person is not None or any(TAKEOUT_PART.fullmatch(entry.name) for entry in entries):
        return [Export(tuple(entries), person, person is not None)]
    by_person: dict[str | None, list[Path]] = {}
    for entry in entries:
        by_person.setdefault(person_of_entry(entry.name, entry.is_dir()), []).append(entry)
    return [Export(tuple(paths), name) for name, paths in by_person.items()]


def sort_export(job: tuple[Export, Path, ZoneInfo | None], parsing: ParseOptions) -> Sorted:
    """Read an export into a new scratch folder. A broken one leaves nothing but the reason."""
    export, folder, zone = job
    folder.mkdir()
    context = Context(folder, zone, parsing)
    try:
        with files.opened(export.paths) as found:
            found = with_owners(found, export.paths[0].parent, export.person)
            theirs = of_person(found, export.person) if export.chosen and export.person else found
            holdings = _spill(read_files(theirs, context), context, export)
        if len(theirs) < len(found):
            if None in holdings and not all(holdings[None].owners):
                raise _unclaimed(export)
            context.notes.append(f"{export}: what is under other names than '{export.person}' was left out.")
        if not holdings and not _may_be_empty(export):
            skipped = [note for note in context.notes if not note.startswith(f"{export} ")]
            raise InputError(
                f"{export} holds no heart rate, steps or daily values in a format that Longcast reads. "
                + (" ".join(skipped[:2]) or "`longcast wearables --help` lists the formats.")
            )
        return Sorted(export, _by_person(holdings, export), context.notes)
    except InputError as error:
        shutil.rmtree(folder)
        return Sorted(export, failure=str(error))


def _may_be_empty(export: Export) -> bool:
    """Whether this may be a table about something else, such as a list of participants."""
    return export.is_table and not any(holds_readings(path.name) for path in export.paths)


def _unclaimed(export: Export) -> InputError:
    return InputError(
        f"{export} holds several people, and files that don't say whose they are. "
        "Give each person a folder of their own."
    )


def _spill(
    batches: Iterator[tuple[files.File, Batch]], context: Context, export: Export
) -> dict[str | None, Holding]:
    holdings: dict[str | None, Holding] = {}
    impossible: Counter[Kind] = Counter()
    for source, batch in batches:
        kept = _plausible(batch)
        impossible[batch.kind] += int(np.count_nonzero(~kept & (batch.records["value"] != 0)))
        for person, found in _split(batch, kept):
            if person is None and export.person is None:
                raise InputError(
                    f"{export}: nothing says whose export this is. Pass {option('person', 'ID')} or, for "
                    "several people, name a folder with one export each, called after its owner."
                )
            holding = holdings.setdefault(person, Holding(f"{context.scratch}/{len(holdings)}-"))
            holding.readings += len(found)
            if holding.readings > MAX_PERSON_READINGS:
                raise InputError(
                    f"{export} has over {MAX_PERSON_READINGS:,} readings of one person, the limit. "
                    "Leave out the years that you don't need."
                )
            if batch.device and (batch.kind == "heart_rate" or not holding.device):
                holding.device = batch.device
            if source.owners not in holding.owners:
                holding.owners += (source.owners,)
            holding.by_table |= person is not None and source.name.lower().endswith(TABLE_SUFFIXES)
            if batch.kind not in holding.kinds:
                holding.kinds += (batch.kind,)
            with Path(holding.prefix + batch.kind).open("ab") as file:
                file.write(found.tobytes())
    if counts := [f"{count:,} of {kind}" for kind, count in impossible.items() if count]:
        context.notes.append(f"{export}: impossible readings were left out ({listing(counts)}).")
    return holdings


def _plausible(batch: Batch) -> np.ndarray:
    (lowest, highest), values, seconds = (
        PLAUSIBLE[batch.kind],
        batch.records["value"],
        batch.records["seconds"],
    )
    possible_length = (seconds >= 0) & (seconds <= MAX_INTERVAL_SECONDS)
    return (
        (values >= lowest) & (values <= highest) & (possible_length | (batch.kind not in ("steps", "asleep")))
    )


def _split(batch: Batch, kept: np.ndarray) -> Iterator[tuple[str | None, np.ndarray]]:
    if not kept.any():
        return
    found = batch.records if kept.all() else batch.records[kept]
    if batch.people is None or isinstance(batch.people, str):
        yield batch.people, found
        return
    people = batch.people.filter(kept).dictionary_encode()
    numbers = people.indices.to_numpy()
    parts = np.split(found.take(np.argsort(numbers, kind="stable")), np.cumsum(np.bincount(numbers))[:-1])
    yield from zip(people.dictionary.to_pylist(), parts, strict=True)


def _by_person(holdings: dict[str | None, Holding], export: Export) -> dict[str, list[Holding]]:
    named = {person: [holding] for person, holding in holdings.items() if person is not None}
    # A loose table's own identifiers count for more than its file's name.
    keeps_identifiers = export.is_table and not export.chosen and len(named) == 1
    if export.person is not None and holdings and len(named) <= 1 and not _names_another(holdings, export):
        if None in holdings:
            owners = {names for holding in holdings.values() for names in holding.owners}
            refuse_mixing(export, owners, export.person if export.chosen else None)
        return {next(iter(named)) if keeps_identifiers else export.person: list(holdings.values())}
    if None in holdings and len(named) > 1:
        raise _unclaimed(export)
    if export.chosen and named:
        if export.person not in named:
            raise InputError(
                f"{export} holds {counted(len(named), 'person', 'people')}, and none is '{export.person}'. "
                f"Name one of them, or leave out {option('person')} to take them all. To rename a table's only "
                "person, put it in a folder with the new name."
            )
        return {export.person: named[export.person]}
    return named


def _names_another(holdings: dict[str | None, Holding], export: Export) -> bool:
    """Whether --person would rename someone of the same study, in a table outside that person's folder."""
    return (
        export.chosen
        and export.paths[0].absolute().parent.name != export.person
        and any(
            holding.by_table
            and name != export.person
            and same_scheme(name or "", export.person or "")
            and export.person not in owners
            for name, holding in holdings.items()
            for owners in holding.owners
        )
    )


def load(holdings: list[Holding]) -> dict[Kind, np.ndarray]:
    """All of one person's records, by kind."""
    loaded = {}
    for kind in PLAUSIBLE:
        paths = [holding.prefix + kind for holding in holdings if kind in holding.kinds]
        parts = [np.fromfile(path, RECORD) for path in paths]
        if parts:
            loaded[kind] = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return loaded
