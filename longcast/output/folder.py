"""Writing results: whole or not at all, and with users' text kept as text."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast.options.common import PathLike

_FORMULA = r"^([-=+@\t\r])"


@contextmanager
def output_folder(out: PathLike, *, private: bool = False, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A staging folder whose files move into `out` once the block has finished.

    Other files in `out` stay, and none of the paths among `inputs` is overwritten.
    With `private`, only their owner can read the new files.
    """
    out = Path(out)
    created = [folder for folder in (out, *out.parents) if not os.path.lexists(folder)]
    try:
        out.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=out))
        try:
            yield staging
            _publish(
                staging, out, private, {Path(p).resolve() for p in inputs if isinstance(p, str | os.PathLike)}
            )
            created = []
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"Can't write to {out}: {error.strerror or error}. Free some space or choose another folder."
        ) from error
    finally:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()


def _publish(staging: Path, out: Path, private: bool, inputs: set[Path]) -> None:
    moves = {path: out / path.relative_to(staging) for path in sorted(staging.rglob("*")) if path.is_file()}
    for source, destination in moves.items():
        if destination.resolve() in inputs or destination.is_dir():
            raise InputError(
                f"{destination} is an input or a folder, and would be overwritten. Choose another {option('out')}."
            )
        if private:
            source.chmod(0o600)
        with source.open("rb+") as file:
            os.fsync(file.fileno())
    for source, destination in moves.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        source.replace(destination)


def write_csv(frame: pd.DataFrame, path: Path, *, append: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe; our reader removes it."""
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
