"""Writing results: whole or not at all, and with users' text kept as text."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast.options.common import PathLike
from longcast.options.recorded import file_hash
from longcast.output.manifest import MANIFEST, Written, is_unedited, read_manifest, write_manifest

UNFINISHED = ".unfinished-"
ABANDONED_SECONDS = 86_400  # an unfinished folder this old was left by a kill

_FORMULA = r"^([-=+@\t\r])"


def check_writable(out: PathLike) -> None:
    """Refuse a folder that can't be written to, before any long work is done for it."""
    out = Path(out).absolute()
    nearest = next(folder for folder in (out, *out.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(
            f"Can't write to {out}: {nearest} is no folder open to you. Choose another {option('out')}."
        )


@contextmanager
def output_folder(
    out: PathLike,
    *,
    writer: str | None = None,
    private: bool = False,
    inputs: Iterable[object] = (),
    replaces: Callable[[str], bool] | None = None,
) -> Iterator[Path]:
    """Yield a staging folder, whose files move into `out` once the block has finished.

    They replace only files that Longcast wrote, that nobody has edited since, and that are not among `inputs`.
    Such files of the same `writer` go if they have no successor. With `private`, only their owner can read the new
    files. In a folder that belongs to others, `replaces` says what may be replaced, and no manifest is left.
    """
    out = Path(out)
    created = [folder for folder in (out, *out.parents) if not os.path.lexists(folder)]
    try:
        out.mkdir(parents=True, exist_ok=True)
        for left in out.glob(f"{UNFINISHED}*"):
            if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=out, ignore_cleanup_errors=True) as scratch:
            staging = Path(scratch, "new")
            staging.mkdir()
            yield staging
            kept = {Path(one).resolve() for one in inputs if isinstance(one, str | os.PathLike)}
            _publish(staging, out, writer, private, kept, replaces)
            created = []
    except OSError as error:
        raise InputError(
            f"Can't write to {out}: {error.strerror or error}. Free some space or choose another folder."
        ) from error
    finally:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()


def seal(folder: Path, writer: str | None = None, private: bool = False) -> dict[str, Written]:
    """Flush a folder's files to disk, and return their hashes. The reports come last."""
    paths = sorted(filter(Path.is_file, folder.rglob("*")), key=lambda path: (path.suffix == ".html", path))
    for path in paths:
        if private:
            path.chmod(0o600)
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    return {path.relative_to(folder).as_posix(): Written([file_hash(path)], writer) for path in paths}


def _publish(
    staging: Path,
    out: Path,
    writer: str | None,
    private: bool,
    inputs: set[Path],
    replaces: Callable[[str], bool] | None,
) -> None:
    new, old = seal(staging, writer, private), {} if replaces else read_manifest(out)

    def may_go(name: str) -> bool:
        if (out / name).resolve() in inputs or (out / name).is_dir():
            return False
        return replaces(name) if replaces else is_unedited(out, name, old) or is_unedited(out, name, new)

    taken = [name for name in new if os.path.lexists(out / name)]
    if foreign := [name for name in taken if not may_go(name)]:
        raise InputError(
            f"Nothing was written, since that would replace {listing(foreign)} in {out.absolute()}. Longcast never "
            "replaces an input, or a file that it did not write or that has been edited since. Move it, or "
            f"choose another {option('out')}."
        )
    outdated = [
        name for name in old if writer and old[name].writer == writer and name not in new and may_go(name)
    ]
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
    if not replaces:
        # It knows the old files and the new, since a kill may leave either.
        both = {name: entry for name, entry in old.items() if (out / name).exists()}
        both |= {
            name: replace(entry, sha256=[*entry.sha256, *both[name].sha256][:2]) if name in both else entry
            for name, entry in new.items()
        }
        write_manifest(staging, both, private).replace(out / MANIFEST)
    # Every old file leaves before a new one arrives, the report first out and last in, so two runs never mix.
    leaving = (
        sorted([*taken, *outdated], key=lambda name: not name.endswith(".html")) if len(new) > 1 else outdated
    )
    _move_all(
        [
            *((out / name, staging.parent / f"old-{index}") for index, name in enumerate(leaving)),
            *((staging / name, out / name) for name in new),
        ]
    )


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Rename each file in turn, and undo that if one fails or the user interrupts."""
    with ExitStack() as undo:
        for source, destination in moves:
            source.replace(destination)
            undo.callback(destination.replace, source)
        undo.pop_all()


def write_csv(frame: pd.DataFrame, path: Path, *, append: bool = False) -> None:
    """Write a table. Text that looks like a formula gets a leading apostrophe; our reader removes it."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    columns = [_for_csv(column) for column in table.columns]
    names = [re.sub(_FORMULA, r"'\1", name) for name in table.column_names]
    texts = [pa.array(names), *(column.unique() for column in columns if column.type == pa.string())]
    needs_quotes = any(pc.any(pc.match_substring_regex(text, '[",\r\n]')).as_py() for text in texts)
    quoting = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=not append, quoting_style=quoting, quoting_header=quoting
    )
    with path.open("ab" if append else "wb") as file:
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_timestamp(column.type):
        days = column.cast(pa.date32())
        whole_days = pc.all(pc.equal(days.cast(column.type), column)).as_py() is not False
        return days if whole_days else column.cast(pa.timestamp("s", column.type.tz), safe=False)
    if column.type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(column.type):
        encoded = column.combine_chunks().dictionary_encode()
        texts = pc.replace_substring_regex(encoded.dictionary.cast(pa.string()), _FORMULA, r"'\1")
        return texts.take(encoded.indices)
    return column


def write_json(content: object, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, default=str, ensure_ascii=False) + "\n", encoding="utf-8")
