"""Find the exports under a path, and read each file's readings into scratch files."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from longcast._core.errors import InputError, counted, listing
from longcast._core.notices import Notices
from longcast._individual.devices import files
from longcast._individual.devices.formats import KNOWN_SUFFIXES, TABLE_SUFFIXES, read_file, worth_reading
from longcast._individual.devices.garmin import Summaries, garmin_batches
from longcast._individual.devices.names import (
    ANY_FITABASE,
    VENDOR_PART,
    code_in,
    holds_readings,
    person_named,
    stem,
)
from longcast._individual.devices.readings import RECORD, Batch, Context, Kind, ZoneNeededError

MAX_PERSON_READINGS = 100_000_000


@dataclass(frozen=True)
class Export:
    """Files and folders that are read together."""

    paths: tuple[Path, ...]
    name: str | None = None  # of the person whom they are named after

    def __str__(self) -> str:
        return listing(self.paths, 3)


class Extent(NamedTuple):
    """How many records there are, and the times of the first and the last."""

    records: int
    first: int
    last: int


@dataclass(slots=True)
class Part:
    """The readings of one file, or of one identifier in it. Each kind is in the file `prefix` + kind."""

    prefix: str
    top: Path
    path: tuple[str, ...]  # the names from `top` down to the file, through any zip
    identifier: str | None
    account: str | None  # the vendor's own, which tells people apart and names nobody
    device: str = ""
    extents: dict[Kind, Extent] = field(default_factory=dict)
    has_summaries: bool = False  # Garmin's, which replace each other from file to file

    def __str__(self) -> str:
        return str(Path(self.top, *self.path))

    @property
    def size(self) -> int:
        return sum(extent.records for extent in self.extents.values())

    def add(self, kind: Kind, records: np.ndarray) -> None:
        first, last = int(records["time"].min()), int(records["time"].max())
        held = self.extents.get(kind, Extent(0, first, last))
        self.extents[kind] = Extent(held.records + len(records), min(first, held.first), max(last, held.last))
        with Path(self.prefix + kind).open("ab") as scratch:
            scratch.write(records.tobytes())

    def records(self, kind: Kind) -> np.ndarray:
        return np.fromfile(self.prefix + kind, RECORD)


@dataclass
class ReadExport:
    export: Export
    parts: list[Part] = field(default_factory=list)
    notices: Notices = field(default_factory=Notices)
    failures: list[tuple[str, str]] = field(default_factory=list)  # what could not be read, and why
    holds_others: bool = False  # files were left out, as other people's


def find_exports(path: Path, is_one_export: bool, skipped: Path | None = None) -> list[Export]:
    """Return an export for each name in a folder, or all of it as one."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [Export((path,))]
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
    if is_one_export or any(VENDOR_PART.fullmatch(entry.name) for entry in entries):
        return [Export(tuple(entries))]
    by_name: dict[str | None, list[Path]] = {}
    for entry in entries:
        by_name.setdefault(person_named(entry.name), []).append(entry)
    return [Export(tuple(paths), name) for name, paths in by_name.items()]


def read_export(
    export: Export, context: Context, zones: Mapping[str, ZoneInfo], person: str | None
) -> ReadExport:
    """Read an export's files, or those that may be `person`'s. A bad file leaves nothing but the reason."""
    read = ReadExport(export)
    context = replace(context, scratch=Path(mkdtemp(dir=context.scratch)), notices=read.notices, unread=[])
    try:
        with files.opened(export.paths, read.failures) as found:
            theirs = _files_of(person, found, read) if person else found
            for number, file in enumerate(worth_reading(theirs)):
                names = filter(None, [person, *map(person_named, reversed(file.path))])
                zone = next((zones[name] for name in names if name in zones), context.zone)
                try:
                    read.parts += _spill(
                        read_file(file, replace(context, zone=zone)), file, f"{context.scratch}/{number}"
                    )
                except ZoneNeededError:
                    raise
                except InputError as error:
                    read.failures.append((str(file), str(error)))
    except InputError as error:
        return ReadExport(export, failures=[(str(export), str(error))])
    # A loose table may be a list of participants, and Fitabase has folders for calories and weight.
    may_be_empty = bool(found) and all(
        ANY_FITABASE.match(file.name)
        or (
            len(file.path) == 1
            and file.name.lower().endswith(TABLE_SUFFIXES)
            and not holds_readings(file.name)
        )
        for file in found
    )
    if context.unread:
        read.notices.note(
            f"{export}: no readings that Longcast takes are in {counted(len(context.unread), 'file')} "
            f"({listing(context.unread, 3)})."
        )
    if not (read.parts or read.failures or may_be_empty):
        reason = f"{export} holds no heart rate, steps or daily values in a format that Longcast reads."
        hints = read.notices.notes[:2] or ["`longcast wearables --help` lists the formats."]
        return ReadExport(export, failures=[(str(export), " ".join([reason, *hints]))])
    return read


def _files_of(person: str, found: list[files.File], read: ReadExport) -> list[files.File]:
    """Keep the files that may be this person's. Those in other names at the depth of theirs are other people's."""
    own = {file: i for file in found for i, name in enumerate(file.path) if person_named(name) == person}
    if not own:
        return found
    depth, has_bare_name = min(own.values()), any(stem(file.name) == person for file in own)

    def is_anothers(file: files.File) -> bool:
        name = file.path[min(depth, len(file.path) - 1)]
        named = person_named(name)
        return bool(named) and (
            name != file.name or has_bare_name or named != stem(name) or bool(code_in(name))
        )

    kept = [file for file in found if file in own or not is_anothers(file)]
    if len(kept) < len(found):
        read.holds_others = True
        read.notices.note(f"{read.export}: what is under other names than '{person}' was left out.")
    return kept


def _spill(batches: Iterable[Batch | Summaries], file: files.File, prefix: str) -> list[Part]:
    parts: dict[tuple[str | None, str | None], Part] = {}

    def part_of(identifier: str | None, account: str | None = None) -> Part:
        if (key := (identifier, account)) not in parts:
            parts[key] = Part(f"{prefix}-{len(parts)}-", file.top, file.path, identifier, account)
        return parts[key]

    for found in batches:
        if isinstance(found, Summaries):
            part = part_of(found.user)
            part.has_summaries = True
            Path(part.prefix + "summaries").write_bytes(pickle.dumps(found))
        for batch in garmin_batches([found]) if isinstance(found, Summaries) else [found]:
            for identifier, records in _by_identifier(batch):
                part = part_of(identifier, batch.account)
                part.device = part.device or batch.device
                part.add(batch.kind, records)
                _check_size([part], file)
    return list(parts.values())


def _by_identifier(batch: Batch) -> Iterator[tuple[str | None, np.ndarray]]:
    if not len(batch.records):
        return
    if batch.people is None or isinstance(batch.people, str):
        yield batch.people, batch.records
        return
    people = batch.people.dictionary_encode()
    numbers = people.indices.to_numpy()
    ordered = batch.records.take(np.argsort(numbers, kind="stable"))
    yield from zip(
        people.dictionary.to_pylist(), np.split(ordered, np.cumsum(np.bincount(numbers))[:-1]), strict=True
    )


def _check_size(parts: list[Part], place: object) -> None:
    if sum(part.size for part in parts) > MAX_PERSON_READINGS:
        raise InputError(
            f"{place} has over {MAX_PERSON_READINGS:,} readings of one person, the limit. "
            "Leave out the years that you don't need."
        )


def load(parts: list[Part]) -> dict[Kind, np.ndarray]:
    """Return all of one person's records by kind, in the order of their files."""
    _check_size(parts, "it")
    by_kind: dict[Kind, list[np.ndarray]] = {}
    for part in parts:
        for kind in () if part.has_summaries else part.extents:
            by_kind.setdefault(kind, []).append(part.records(kind))
    summaries = [
        pickle.loads(Path(part.prefix + "summaries").read_bytes()) for part in parts if part.has_summaries
    ]
    for batch in garmin_batches(summaries):
        by_kind.setdefault(batch.kind, []).append(batch.records)
    loaded = {}
    while by_kind:  # so that each kind's pieces are freed in turn
        kind, pieces = by_kind.popitem()
        loaded[kind] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    return loaded
