"""The layout of the Stanford study's public release (purl.stanford.edu/cb174pb4851).

Its heart rates are already masked after steps, and its dates are shifted, with no day of infection.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

import pandas as pd

from longcast._core.errors import InputError
from longcast._core.options import ParseOptions
from longcast._core.tables import Column, Schema, read_table
from longcast._individual.risk.symptoms import FEATURE_PHASES, named
from longcast._individual.study import Readings, Study
from longcast._individual.symptoms import NO_SYMPTOMS, PRESENT

COLLECTION_ENDED = date(2025, 2, 7)
PERSON_ID = Column("person_id", aliases=("Participant",))
PEOPLE = Schema("Demographic_Data", (PERSON_ID, Column("long_covid", "flag", blanks=True)), others=True)
SYMPTOMS = Schema("Symptom_Data", (PERSON_ID, Column("symptom"), PRESENT))
HEART_RATE = Schema("heart rate", (Column("datetime", "time"), Column("heartrate", "number", blanks=True)))
PHASES = {"acute": "acute", "post acute": "post_acute", "chronic": "chronic"}
MAX_FILE_BYTES = 1 << 30


def is_release(study: Study) -> bool:
    return isinstance(study.source, Path) and study.has(PEOPLE)


def participants(study: Study) -> pd.DataFrame:
    return Study({"participants": study.read(PEOPLE)}).participants()


def answers(study: Study, people: pd.Index) -> pd.DataFrame:
    """Read the symptoms by phase. Everyone completed the survey, so here a missing row does mean no symptom."""
    rows = study.read(SYMPTOMS)
    if "present" in rows:
        rows = rows[rows["present"].fillna(False)]
    parts = rows["symptom"].str.extract(rf"(?i)^(.+)\(choice=({'|'.join(PHASES)})")
    if parts[1].isna().any():
        raise InputError(
            f"{study.table(SYMPTOMS).name}, row {parts[1].isna().idxmax()}: the symptom names no phase. "
            "Write it as the release does: 'Fatigue (choice=Acute COVID-19 [...])'."
        )
    reported = named(rows.assign(phase=parts[1].str.lower().map(PHASES), symptom=parts[0]))
    asked = [
        pd.DataFrame({"person_id": people, "phase": phase, "symptom": NO_SYMPTOMS})
        for phase in FEATURE_PHASES
    ]
    return pd.concat([reported[["person_id", "phase", "symptom"]], *asked], ignore_index=True)


def readings(study: Study, people: Iterable[str]) -> Iterator[tuple[str, list[Readings]]]:
    """Read the `<person>_hr.csv` files, in RHR_Data.zip or unpacked anywhere in the folder."""
    folder = Path(study.name)
    unpacked = {path.name: path for path in sorted(folder.rglob("*_hr.csv"))}
    if unpacked:
        yield from ((person, [_read(unpacked.get(f"{person}_hr.csv"), study.parsing)]) for person in people)
        return
    path = folder / "RHR_Data.zip"
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
            members = {Path(member.filename).name: member for member in archive.infolist()}
            for person in people:
                member = members.get(f"{person}_hr.csv")
                yield person, [_read_member(archive, member, Path(scratch, "hr.csv"), study.parsing)]
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} can't be read ({error}). Download it again into that folder.") from error


def _read_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo | None, scratch: Path, parsing: ParseOptions | None
) -> Readings:
    if member is None:
        return _read(None, parsing)
    place = f"{archive.filename}, {member.filename}"
    if member.file_size > MAX_FILE_BYTES:
        raise InputError(f"{place} unpacks to over 1 GB, the limit for one person. Is it the right file?")
    with archive.open(member) as packed, scratch.open("wb") as file:
        shutil.copyfileobj(packed, file)
    try:
        return _read(scratch, parsing)
    except InputError as error:
        raise InputError(str(error).replace(str(scratch), place)) from error


def _read(path: Path | None, parsing: ParseOptions | None) -> Readings:
    rows = read_table(path, HEART_RATE, parsing) if path else pd.DataFrame(columns=HEART_RATE.names)
    rows = rows.dropna()
    return Readings.ordered(rows["datetime"].to_numpy("datetime64[ms]"), rows["heartrate"].to_numpy(float))
