"""Decide whose each file is. Identifiers come first, and readings that disagree are two people."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from longcast._core.caller import option
from longcast._core.errors import InputError, counted, listing
from longcast._core.notices import Notices
from longcast._individual.devices.clashes import first_clash
from longcast._individual.devices.exports import Part, ReadExport
from longcast._individual.devices.formats import TABLE_SUFFIXES
from longcast._individual.devices.names import MYPHD_NAME, code_in, person_named, same_scheme, stem


@dataclass
class People:
    """Each person's parts, by their name in the study."""

    parts: dict[str, list[Part]] = field(default_factory=dict)
    notices: Notices = field(default_factory=Notices)
    failures: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class _Wearer:
    name: str | None
    parts: list[Part]
    place: str = ""  # the folder that they are named after, where its name may recur elsewhere


def assign_people(read: list[ReadExport], person: str | None) -> People:
    """Sort the parts of all exports into people, or pick `person`'s from the one export."""
    people = People()
    # An identifier in several folders shows that they sort something other than people, such as measures.
    spread = Counter(name for one in read for name in {part.identifier for part in one.parts} if name)
    folders_are_people = max(spread.values(), default=0) <= 1
    wearers: list[_Wearer] = []
    for one in read:
        people.notices += one.notices
        people.failures += one.failures
        try:
            if person and one.parts:
                wearers.append(_pick(person, one, people))
            elif one.parts:
                found = _by_identifier(one.parts, None, people)
                wearers += (
                    found if len(found) > 1 else [_named(found[0], one.export.name, folders_are_people)]
                )
        except InputError as error:
            people.failures.append((str(one.export), str(error)))
    joined: dict[tuple[str | None, str], list[Part]] = {}
    for wearer in wearers:
        joined.setdefault((wearer.name, wearer.place), []).extend(wearer.parts)
    wearers = [
        wearer
        for (name, place), parts in joined.items()
        for wearer in _by_readings(_Wearer(name, parts, place), person is None, people)
    ]
    uses = Counter(wearer.name for wearer in wearers)
    for wearer in wearers:
        if wearer.name is None:
            where = listing(dict.fromkeys(str(part.top / part.path[0]) for part in wearer.parts), 3)
            reason = (
                f"{where}: nothing says whose export this is. Pass {option('person', 'ID')} or, for several "
                "people, name a folder with one export each, called after its owner."
            )
            people.failures.append((where, reason))
        else:
            people.parts[wearer.place if wearer.place and uses[wearer.name] > 1 else wearer.name] = (
                wearer.parts
            )
    return people


def _grouped(
    parts: list[Part], key: Callable[[Part], str | None], people: People
) -> dict[str | None, list[Part]]:
    """Group parts by an identifier. Those without one belong to the only group, and to none of several."""
    groups: dict[str | None, list[Part]] = {}
    for part in parts:
        groups.setdefault(key(part), []).append(part)
    unnamed = groups.pop(None, [])
    if len(groups) <= 1:
        return {next(iter(groups), None): parts}
    _leave_out(unnamed, people)
    return groups


def _leave_out(parts: list[Part], people: People) -> None:
    for file in dict.fromkeys(map(str, parts)):
        reason = (
            f"{file} lies among several people's, and doesn't say whose it is. Move it to its owner's folder."
        )
        people.failures.append((file, reason))


def _codes(part: Part, person: str | None = None) -> list[str]:
    """Return the study's codes on a part's path, from the outside in. A chosen `person`'s name is one."""
    codes = [person if person and person_named(name) == person else code_in(name) for name in part.path]
    if len(codes) > 1 and MYPHD_NAME.match(part.path[-1]):
        codes[-2] = person_named(part.path[-2])
    return list(dict.fromkeys(filter(None, codes)))


def _by_identifier(parts: list[Part], person: str | None, people: People) -> list[_Wearer]:
    """Split an export by the outermost code on each path, and then by the identifiers within that."""
    in_file = Counter(part.path for part in parts)
    codes = {path: _codes(part, person) for path, part in {part.path: part for part in parts}.items()}

    def outer(part: Part) -> str | None:
        return codes[part.path][0] if codes[part.path] and in_file[part.path] == 1 else part.identifier

    def inner(part: Part) -> str | None:
        return part.identifier or (codes[part.path][-1] if len(codes[part.path]) > 1 else None)

    wearers: list[_Wearer] = []
    for name, own in _grouped(parts, outer, people).items():
        within = _grouped(own, inner, people)
        several = (_Wearer(code, theirs, f"{name}/{code}") for code, theirs in within.items())
        wearers += several if len(within) > 1 else [_Wearer(name, own)]
    return wearers


def _named(wearer: _Wearer, folder: str | None, folders_are_people: bool) -> _Wearer:
    """Name an export's only wearer: by a loose table's identifier, a code, their folder, or any identifier."""
    identifier = next((part.identifier for part in wearer.parts if part.identifier), None)
    if identifier and all(
        len(part.path) == 1 and part.path[0].lower().endswith(TABLE_SUFFIXES) for part in wearer.parts
    ):
        return _Wearer(identifier, wearer.parts)
    is_identified = any(map(_codes, wearer.parts)) or (identifier and not folders_are_people)
    return wearer if is_identified or folder is None else _Wearer(folder, wearer.parts)


def _pick(person: str, read: ReadExport, people: People) -> _Wearer:
    """Return the export's only wearer under this name, or the one of several who has it."""
    parts = read.parts
    if read.holds_others:
        claimed = [bool(part.identifier) or person in _codes(part, person) for part in parts]
        _leave_out([part for part, is_claimed in zip(parts, claimed, strict=True) if not is_claimed], people)
        parts = list(compress(parts, claimed))
    wearers = _by_identifier(parts, person, people)
    names = {name for part in parts for name in (*_codes(part, person), part.identifier) if name}
    is_theirs = person in names or read.export.paths[0].absolute().parent.name == person
    if len(wearers) == 1 and (is_theirs or not any(same_scheme(name, person) for name in names)):
        return _Wearer(person, parts)
    if theirs := [part for wearer in wearers if wearer.name == person for part in wearer.parts]:
        return _Wearer(person, theirs)
    raise InputError(
        f"{read.export} holds {counted(len(wearers), 'person', 'people')}, and none is '{person}'. Name one of "
        f"them, or leave out {option('person')} to take them all. To rename an export's only person, put it in a "
        "folder with the new name."
    )


def _by_readings(wearer: _Wearer, may_split: bool, people: People) -> Iterator[_Wearer]:
    """Split a wearer whose folders clash into one for each folder. Any other clash leaves the wearer out."""
    if (clash := first_clash(wearer.parts)) is None:
        people.notices.note(*_joined_folders(wearer))
        yield wearer
        return
    depth, above = clash.depth, clash.first[:-1]
    evidence = f"{Path(wearer.parts[0].top, *clash.first)} and {'/'.join(clash.second)} {clash.evidence}"

    def name_at_depth(part: Part) -> str | None:
        if not depth or part.identifier or part.path[:depth] != above:
            return None
        name = person_named(part.path[depth])
        return None if depth == len(part.path) - 1 and name == stem(part.path[depth]) else name

    names = set(map(name_at_depth, wearer.parts))
    if may_split and clash.is_certain and None not in names and len(names) > 1:
        people.notices.banner(
            f"{evidence}, so {listing(sorted(map(str, names)))} are taken as different people."
        )
        for name, parts in _grouped(wearer.parts, name_at_depth, people).items():
            yield from _by_readings(_Wearer(name, parts, "/".join([*above, str(name)])), may_split, people)
    else:
        remedy = "Give each a folder and an identifier of their own, or remove the file that is not theirs."
        verdict = f"so they {'are' if clash.is_certain else 'may be'} two people's"
        people.failures.append((wearer.name or clash.first[0], f"{evidence}, {verdict}. {remedy}"))


def _joined_folders(wearer: _Wearer) -> Iterator[str]:
    """Say which folders of heart rates only their place joins, since they may be people who never overlap."""
    parts = [part for part in wearer.parts if "heart_rate" in part.extents]
    folders = {
        "/".join(part.path[:-1]) for part in parts if len(part.path) > 1 and person_named(part.path[-2])
    }
    if (
        wearer.name
        and len(folders) > 1
        and not any(part.identifier or part.account or _codes(part) for part in parts)
    ):
        yield f"{listing(sorted(folders), 4)} are all taken as {wearer.name}'s, since no reading shows two people."
