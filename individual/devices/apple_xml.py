"""The records of an Apple Health export.xml, a block at a time.

Some versions of iOS write a malformed DTD, control characters and repeated attributes, which XML parsers
refuse. So the text is cut at each `<`, which no attribute may hold, and Arrow takes the tags apart.
Entities are never expanded.
"""

import re
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError
from longcast._individual.devices.files import MAX_UNPACKED_BYTES, File

BLOCK_BYTES = 1 << 22
MAX_TAG_BYTES = 1 << 20  # also for a comment, and for all that comes before the root
MAX_DEPTH = 32
ROOT = b"<HealthData"

_REMEDY = "Export it again from the Health app."


def read_records(file: File, attributes: Sequence[str]) -> Iterator[dict[str, pa.Array]]:
    """Yield these attributes of each `Record`, as text that is null where a record lacks one."""
    if file.size > MAX_UNPACKED_BYTES:
        raise InputError(f"{file} is over 50 GB, the limit. {_REMEDY}")
    depth = 0
    with file.open() as stream:
        for block in _blocks(stream, file):
            tags = pc.split_pattern(pa.array([block.decode(errors="replace")]), "<").flatten()[1:]
            tags = pc.ascii_rtrim_whitespace(tags)
            depth = _depth_after(tags, depth, file)
            yield _attributes(tags.filter(pc.match_substring_regex(tags, r"^Record[\s/>]")), attributes)
    if depth:
        raise InputError(f"{file} is cut short: it stops before </HealthData>. {_REMEDY}")


def _blocks(stream: IO[bytes], file: File) -> Iterator[bytes]:
    """Yield runs of whole tags, from the root on, without comments."""
    prolog, root, rest = stream.read(MAX_TAG_BYTES).partition(ROOT)
    if b"<!ENTITY" in prolog:
        raise InputError(f"{file} declares XML entities, which no Health export does. {_REMEDY}")
    if not root:
        raise InputError(f"{file} has no <HealthData> in its first megabyte. {_REMEDY}")
    pending = root + rest
    while True:
        more = stream.read(BLOCK_BYTES)
        text, comment, unfinished = _without_comments(pending + more)
        cut = text.rfind(b"<") if more else len(text)
        pending = text[cut:] + comment + unfinished
        if len(pending) > MAX_TAG_BYTES:
            raise InputError(f"{file} has a tag or comment of over a megabyte, the limit. {_REMEDY}")
        yield text[:cut].replace(b"\x0b", b"")
        if not more:
            return


def _without_comments(text: bytes) -> tuple[bytes, bytes, bytes]:
    """Return the text without its whole comments, split where an unfinished one opens."""
    if b"!" not in text:
        return text, b"", b""
    end = text.rfind(b"-->") + 3
    return (re.sub(rb"(?s)<!--.*?(-->|\Z)", b"", text[:end]) + text[end:]).partition(b"<!--")


def _depth_after(tags: pa.Array, depth: int, file: File) -> int:
    def found(matches: pa.Array) -> np.ndarray:
        return matches.to_numpy(zero_copy_only=False)

    if (pc.max(pc.binary_length(tags)).as_py() or 0) > MAX_TAG_BYTES:
        raise InputError(f"{file} has a tag or comment of over a megabyte, the limit. {_REMEDY}")
    if not found(pc.ends_with(tags, ">")).all() or found(pc.starts_with(tags, "!")).any():
        raise InputError(f"{file} is damaged or cut short: it has an unfinished or stray tag. {_REMEDY}")
    changes = np.where(found(pc.starts_with(tags, "/")), -1, ~found(pc.ends_with(tags, "/>")))
    depths = depth + np.cumsum(changes)
    if depths.max(initial=0) > MAX_DEPTH:
        raise InputError(f"{file} nests its elements over {MAX_DEPTH} deep, the limit. {_REMEDY}")
    return int(depths[-1]) if len(depths) else depth


def _attributes(tags: pa.Array, wanted: Sequence[str]) -> dict[str, pa.Array]:
    # Between the quotes, names and values take turns: `Record type=`, `HK…`, ` unit=`, `count`, `/>`.
    split = pc.split_pattern(tags, '"')
    pieces, starts = split.flatten(), split.offsets.to_numpy()
    tag = pc.list_parent_indices(split).to_numpy()
    position = np.arange(len(pieces))
    at_name = np.flatnonzero(((position - starts[tag]) % 2 == 0) & (position + 1 < starts[tag + 1]))
    names = pieces.take(at_name).dictionary_encode()
    plain = pc.replace_substring_regex(names.dictionary, r"^Record\s|[\s=]", "")
    column = pc.index_in(plain, pa.array(wanted)).fill_null(-1).to_numpy()[names.indices.to_numpy()]
    values = {}
    for number, name in enumerate(wanted):
        own = at_name[column == number]
        value_at = np.full(len(tags), -1)
        value_at[tag[own]] = own + 1
        values[name] = pieces.take(pa.array(value_at, mask=value_at < 0))
    return values
