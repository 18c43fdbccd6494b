"""Delimited text, plain or gzipped, a chunk at a time."""

import csv
import io
import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from longcast._core.errors import InputError
from longcast._core.tables.cells import (
    CUT_OFF,
    FAULT,
    OPEN_QUOTE,
    TOP_ROWS,
    Source,
    check_packing,
    encoded,
    numbered,
    reading,
)
from longcast._core.tables.header import header_position, header_rank, headers_at

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ",;\t|"
SAMPLE_BYTES = 1 << 22
CHUNK_CHARACTERS = 1 << 22
MAX_LINE_CHARACTERS = 1 << 20
MAX_CHUNK_CELLS = 1 << 25  # only short lines under a wide header can reach this
MAX_REREAD_CHARACTERS = 1 << 25  # of a chunk, in recovering from stray quotes


def open_text(path: Path, keys: set[str]) -> Source:
    encoding = encoding_of(_sample(path))
    with _unpacked(path) as (_, stream):
        lines = list(_few_lines(io.TextIOWrapper(stream, encoding), path, TOP_ROWS))
    separator = _separator(lines, keys)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True) if lines else ((), ())
    header = header_position(rows, keys, str(path))
    headers = headers_at(rows, header)
    splitter = _Splitter(str(path), separator, headers, '"' not in lines[ends[header] - 1])

    def batches(positions: Sequence[int]) -> Generator[pa.Table, None, None]:
        with _unpacked(path) as (file, stream):
            text = io.TextIOWrapper(stream, encoding)
            list(itertools.islice(text, ends[header]))
            row, unpacked = header + 2, 0
            for chunk in _chunks(text, path):
                check_packing(path, file.tell(), unpacked := unpacked + len(chunk))
                batch = splitter.split(chunk, positions, row)
                row += len(batch)
                yield batch

    return Source(
        str(path),
        headers,
        lambda positions: _read_ahead(batches(positions)),
        separator=separator,
        top=rows[header + 1 :],
    )


def _read_ahead(batches: Generator[pa.Table, None, None]) -> Iterator[pa.Table]:
    """Split the next chunk while the caller works on this one. Arrow frees the GIL."""
    with closing(batches), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[io.BufferedReader, pa.NativeFile]]:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with reading(path, csv.Error), path.open("rb") as file, pa.input_stream(file, compression) as stream:
        yield file, stream


def encoding_of(sample: bytes) -> str:
    """Return the first of `ENCODINGS` that fits. The library's own best guess can garble a short UTF-8 file."""
    fitting = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf)
    if not fitting:
        raise UnicodeError("it is not text")
    return min((match.encoding for match in fitting), key=ENCODINGS.index).replace("utf_8", "utf_8_sig")


def _sample(path: Path) -> bytes:
    with _unpacked(path) as (_, stream):
        sample: bytes = stream.read(SAMPLE_BYTES)
    # It must not end inside a character.
    return sample.rstrip(bytes(range(128, 256))) if len(sample) == SAMPLE_BYTES else sample


def _separator(lines: Sequence[str], keys: set[str]) -> str:
    def evidence(separator: str) -> tuple[int, int, int]:
        try:
            rows = list(csv.reader(lines, delimiter=separator))
        except csv.Error:  # a wide row is one overlong cell to the wrong separator
            return 0, 0, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, agreeing = widths.most_common(1)[0] if widths else (0, 0)
        return max((header_rank(row, keys)[0] for row in rows), default=0), agreeing, width

    return max(SEPARATORS, key=evidence)


def _few_lines(text: io.TextIOWrapper, path: Path, most: int) -> Iterator[str]:
    """Yield up to `most` lines, and fewer where they are long."""
    characters = 0
    for _ in range(most):
        line = text.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"{path} has a line of over a million characters, the limit. Is it a table?")
        if line:
            yield line
        if not line or (characters := characters + len(line)) > MAX_LINE_CHARACTERS:
            return


def _quotes(text: str) -> int:
    # Looking for one is many times as fast as counting.
    return text.count('"') if '"' in text else 0


def _chunks(text: io.TextIOWrapper, path: Path) -> Iterator[str]:
    while chunk := text.read(CHUNK_CHARACTERS):
        pieces, quotes = [chunk], _quotes(chunk)
        # Finish the line, and a quoted cell that runs over several.
        for line in _few_lines(text, path, 1000):
            pieces.append(line)
            quotes += _quotes(line)
            if quotes % 2 == 0:
                break
        yield "".join(pieces)


@dataclass(frozen=True)
class _Splitter:
    name: str
    separator: str
    headers: Sequence[str]
    has_bare_header: bool

    def split(self, chunk: str, positions: Sequence[int], first_row: int) -> pa.Table:
        most_lines = MAX_CHUNK_CELLS // len(self.headers)
        if len(chunk) > most_lines and chunk.count("\n") > most_lines:
            raise InputError(
                f"{self.name}, from row {first_row}: the lines are far shorter than the header. Is it a table?"
            )
        quotes = _quotes(chunk)
        # Arrow would keep a quote after a space, and let stray quotes swallow the rows between them.
        if not quotes or (quotes % 2 == 0 and f'{self.separator} "' not in chunk):
            with suppress(pa.ArrowInvalid):
                cells = self._split_even(chunk, positions)
                if not quotes or len(cells) == chunk.count("\n") + (chunk[-1] != "\n"):
                    return numbered(cells.columns, positions, first_row)
        # Databases write tabs without quoting, so a stray quote in rows of the right width is text.
        if quotes and self.separator == "\t" and self.has_bare_header:
            with suppress(pa.ArrowInvalid):
                return numbered(self._split_even(chunk, positions, False).columns, positions, first_row)
        return self._split_uneven(chunk, positions, first_row)

    def _split_even(self, chunk: str, positions: Sequence[int], quoted: bool = True) -> pa.Table:
        wanted, content = [str(position) for position in positions], chunk.encode()
        names = [str(at) for at in range(len(self.headers))]
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.dictionary(pa.int32(), pa.string())),
                include_columns=wanted,
            ),
        )

    def _split_uneven(self, chunk: str, positions: Sequence[int], first_row: int) -> pa.Table:
        width, faults = len(self.headers), {}
        columns: list[tuple[int, list[str]]] = [(at, []) for at in positions]
        named = max(at for at, header in enumerate(self.headers) if header) + 1
        for number, (row, is_open) in enumerate(self._rows(chunk, first_row)):
            filled = len(row)
            if is_open:
                faults[number] = OPEN_QUOTE
            elif filled > width and any(cell.strip() for cell in row[width:]):
                faults[number] = (
                    f"{filled} cells under {width} headers. Put quotes around any cell that holds {self.separator!r}"
                )
            for at, column in columns:
                column.append(row[at] if at < filled else "")
        if chunk[-1] != "\n" and filled < named:
            faults.setdefault(number, CUT_OFF)
        batch = numbered([encoded(column) for _, column in columns], positions, first_row)
        if not faults:
            return batch
        return batch.append_column(FAULT, pa.array(map(faults.get, range(len(batch))), pa.string()))

    def _rows(self, chunk: str, first_row: int) -> Iterator[tuple[list[str], bool]]:
        """Yield each row, and whether it leaves a quote open. Such a quote spoils its own line and no other."""
        lines, rows, reread = io.StringIO(chunk), 0, 0
        while (start := lines.tell()) < len(chunk):
            try:
                for row in csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True):
                    start, rows = lines.tell(), rows + 1
                    yield row, False
            except csv.Error as error:
                if (reread := reread + max(lines.tell() - start, 1000)) > MAX_REREAD_CHARACTERS:
                    raise InputError(f"{self.name}, row {first_row + rows}: {OPEN_QUOTE}.") from error
                lines.seek(start)
                line = lines.readline().removesuffix("\n") + "\n"
                (row,) = csv.reader([line], delimiter=self.separator, skipinitialspace=True)
                rows += 1
                yield row, row[-1].endswith("\n")
