"""Read quantile and sample forecasts in the hubverse's format: files, a run's folder or a whole hub."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices
from longcast._core.options import ParseOptions
from longcast._core.tables import ROW, TableReader, TableSource, without_categories
from longcast._core.tables.cells import as_text, column_at
from longcast._forecasting.evaluation.quantiles import LEVEL, LEVEL_DECIMALS, Quantiles, group_numbers
from longcast._forecasting.evaluation.samples import Draws
from longcast._forecasting.forecast import LEVELS, quantiles_of
from longcast.hubverse.layout import (
    FORECASTS,
    OBSERVED,
    SAMPLE_ID,
    TASK_COLUMNS,
    describe,
    forecast_files,
    typed_frame,
)

MAX_VALUES = 125_000_000  # forecasts × distinct levels or samples
PIECE_ROWS = 500_000


@dataclass(frozen=True)
class Submitted:
    forecasts: Quantiles  # read off the samples, where a forecast has only those
    observed: np.ndarray | None = None  # where the forecasts carry their own outcomes
    samples: Sequence[Draws] = ()


@dataclass(frozen=True, kw_only=True)
class _Piece:
    """A batch of rows, of which each gives one level, or one sample, of one of its forecasts."""

    source: str
    run: str | None  # what tells its models from others of their names; None if the file's name gave them
    is_sample: bool
    keys: pd.DataFrame  # by forecast, indexed by its first row
    forecast: np.ndarray
    ids: np.ndarray  # the distinct levels, or samples' ids
    id: np.ndarray
    value: np.ndarray


def _model_of(source: TableSource) -> str:
    if isinstance(source, pd.DataFrame):
        return "model"
    path = Path(source).absolute()
    stem = re.sub(r"(?i)(\.(csv|tsv|txt|gz|snappy|parquet|pq|xls\w?|ods))+$", "", path.name)
    return (
        path.parent.name if stem.endswith(f"-{path.parent.name}") else re.sub(r"^\d{4}-\d\d-\d\d-", "", stem)
    )


def _run_names(sources: Sequence[object]) -> list[str]:
    paths = [Path(source).absolute() if isinstance(source, str | Path) else None for source in sources]
    names = [path.parent.name if path.stem in ("quantiles", "paths") else path.stem for path in paths if path]
    return names if len(set(names)) == len(sources) else [f"run {i}" for i in range(1, len(sources) + 1)]


def _piece(batch: pa.Table, source: str, run: str, model: str, is_sample: bool) -> _Piece:
    spelt = column_at(batch, LEVEL).fill_null("").dictionary_encode()
    ids = spelt.dictionary.to_pandas()
    faults = {
        f"{name} is blank": batch[name].is_null()
        for name in (LEVEL, "value", "model_id", "target")
        if name in batch.column_names and batch[name].null_count
    }
    if not is_sample:
        ids = pd.to_numeric(ids.str.replace(",", "."), errors="coerce").round(LEVEL_DECIMALS).astype(float)
        if not (is_level := ids.between(0, 1).to_numpy()).all():
            faults["a quantile's level must be a number from 0 to 1"] = ~is_level[spelt.indices]
    for fault, found in faults.items():
        raise InputError(f"{source}, row {batch[ROW].filter(found)[0]}: {fault}. Correct or remove the row.")
    tasks = batch.drop_columns(
        [name for name in (LEVEL, "value", "output_type") if name in batch.column_names]
    )
    # A forecast's rows mostly follow each other, so only the first of each stretch is looked at.
    cells = [tasks[name] for name in tasks.column_names if name != ROW]
    cells = [as_text(column) if pa.types.is_null(column.type) else column for column in cells]
    changes = (pc.not_equal(column[1:], column[:-1]).fill_null(True).to_numpy() for column in cells)
    starts = np.append(True, reduce(np.logical_or, changes, np.zeros(len(batch) - 1, bool)))
    keys = typed_frame(tasks.take(np.flatnonzero(starts)), FORECASTS)
    _, first, forecast = np.unique(group_numbers(keys, keys.columns) if cells else [0], True, True)
    keys = without_categories(keys.iloc[first])
    return _Piece(
        source=source,
        run=run if "model_id" in keys else None,
        is_sample=is_sample,
        keys=keys.assign(model_id=keys.get("model_id", model), target=keys.get("target", "incident")),
        forecast=np.repeat(forecast.astype(np.int32), np.diff(np.flatnonzero(starts), append=len(starts))),
        ids=ids.to_numpy(),
        id=spelt.indices.to_numpy(),
        value=batch["value"].to_numpy(),
    )


def _joined(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join batches up to `PIECE_ROWS`, since each piece has a fixed cost."""
    waiting: list[pa.Table] = []
    for batch in filter(len, batches):
        if waiting and (sum(map(len, waiting)) >= PIECE_ROWS or batch.schema != waiting[0].schema):
            yield pa.concat_tables(waiting).combine_chunks()
            waiting = []
        waiting.append(batch)
    if waiting:
        yield pa.concat_tables(waiting).combine_chunks()


def _pieces(
    sources: Sequence[TableSource | Submitted], parsing: ParseOptions, notices: Notices
) -> Iterator[_Piece]:
    skipped, values = set[str](), 0
    for given, run in zip(sources, _run_names(sources), strict=True):
        if isinstance(given, Submitted):
            forecasts, made = given.forecasts, np.isfinite(given.forecasts.at(0.5))
            keys = without_categories(forecasts.keys.assign(**{OBSERVED: given.observed})[made])
            forecast, level = np.indices((len(keys), len(forecasts.levels)), np.int32).reshape(2, -1)
            yield _Piece(
                source=run,
                run=run,
                is_sample=False,
                keys=keys,
                forecast=forecast,
                ids=forecasts.levels,
                id=level,
                value=forecasts.values[made].ravel(),
            )
            continue
        for source in forecast_files([given]):
            table = TableReader(source, FORECASTS, parsing)
            usual = "quantile" if table.position(SAMPLE_ID) is None else "sample"
            for batch in _joined(table.scan()):
                kinds = (
                    batch["output_type"].fill_null("untyped") if "output_type" in batch.column_names else None
                )
                found = [usual] if kinds is None else kinds.unique().to_pylist()
                skipped |= {kind.lower() for kind in found} - {"quantile", "sample"}
                for kind in (kind for kind in found if kind.lower() not in skipped):
                    rows = batch if len(found) == 1 else batch.filter(pc.equal(kinds, kind))
                    _check_size(values := values + len(rows))
                    yield _piece(rows, table.name, run, _model_of(source), kind.lower() == "sample")
            notices.note(*table.notes)
    if skipped:
        notices.note(
            f"Only quantiles and samples are scored, so the {listing(sorted(skipped))} rows were passed over."
        )


def _check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"The forecasts × their levels come to over {MAX_VALUES:,} values, the limit. Score fewer at a time."
        )


def _check_levels(forecasts: Quantiles, origins: pd.Index) -> None:
    levels, given = forecasts.levels, np.isfinite(forecasts.values)
    partners = pd.Index(levels).get_indexer((1 - levels).round(LEVEL_DECIMALS))
    unpaired = given & ~(given[:, partners] & (partners >= 0))
    falling = (forecasts.values < np.fmax.accumulate(forecasts.values, axis=1)).any(axis=1)
    lonely = listing(f"{level:g}" for level in levels[unpaired[unpaired.any(axis=1).argmax()]])
    faults = {
        f"has levels without a partner: {lonely}. WIS needs pairs, such as 0.1 with 0.9. Add or remove those "
        "rows, or remove a column that differs between one forecast's rows": unpaired.any(axis=1),
        "has no median. Add its level 0.5": np.isnan(forecasts.at(0.5)),
        "has values that fall as the level rises. Put them in order": falling,
    }
    for fault, found in faults.items():
        if found.any():
            (source, row), key = origins[found.argmax()], forecasts.keys.iloc[found.argmax()]
            more = f" {found.sum() - 1:,} more are like it." if found.sum() > 1 else ""
            raise InputError(f"{source}, row {row}: the forecast for {describe(key)} {fault}.{more}")


def _numbered(pieces: Sequence[_Piece]) -> tuple[pd.DataFrame, np.ndarray, list[np.ndarray]]:
    """Return the pieces' keys, each one's number among the distinct forecasts, and those numbers by piece."""
    keys = pd.concat([piece.keys for piece in pieces], keys=[piece.source for piece in pieces])
    usual = [name for name in ("model_id", *(column.name for column in TASK_COLUMNS)) if name in keys]
    keys = keys[[*usual, *sorted(set(keys.columns) - set(usual))]]
    keys = keys.astype(dict.fromkeys(keys.select_dtypes(object), "category"))
    numbers = group_numbers(keys, keys.columns.difference([OBSERVED], sort=False))
    return keys, numbers, np.split(numbers, np.cumsum([len(piece.keys) for piece in pieces[:-1]], dtype=int))


def _with_runs_apart(pieces: Sequence[_Piece], notices: Notices) -> Sequence[_Piece]:
    """Add the run to the name of each model that several runs give different forecasts for."""
    if len({piece.run for piece in pieces} - {None}) < 2:
        return pieces
    contents = pd.concat(
        piece.keys[["model_id"]].assign(
            number=numbers,
            is_sample=piece.is_sample,
            run=piece.run,
            total=np.bincount(piece.forecast, piece.value),
        )
        for piece, numbers in zip(pieces, _numbered(pieces)[2], strict=True)
    )
    totals = (
        contents.groupby(["model_id", "number", "is_sample", "run"])["total"].sum().groupby(level=[0, 1, 2])
    )
    differs = ~np.isclose(totals.min(), totals.max(), rtol=1e-9)
    shared = totals.size().index[differs].unique("model_id")
    if len(shared):
        notices.note(f"Several runs have a model named {listing(shared)}, so each has its run's name added.")

    def renamed(piece: _Piece) -> _Piece:
        names = piece.keys["model_id"]
        return replace(
            piece, keys=piece.keys.assign(model_id=names.mask(names.isin(shared), names + f" ({piece.run})"))
        )

    return [renamed(piece) if piece.run else piece for piece in pieces]


def _clash(piece: _Piece, row: int) -> InputError:
    key = piece.keys.iloc[piece.forecast[row]]
    return InputError(
        f"{piece.source}, row {key.name}: the forecast for {describe(key)} has two different values at "
        f"{'sample' if piece.is_sample else 'level'} {piece.ids[piece.id[row]]}. Remove one, "
        "or give each its own model_id."
    )


def _fill(values: np.ndarray, levels: np.ndarray, piece: _Piece, numbers: np.ndarray) -> None:
    """Enter quantiles in `values` (forecast × level). A repeated row is harmless, unless it differs."""
    cells = (numbers * len(levels))[piece.forecast] + np.searchsorted(levels, piece.ids)[piece.id]
    before = values.take(cells)
    values.put(cells, piece.value)
    if (differs := (values.take(cells) != piece.value) | (np.abs(before - piece.value) > 0)).any():
        raise _clash(piece, differs.argmax())


def _draws(parts: Sequence[tuple[_Piece, np.ndarray]]) -> Iterator[Draws]:
    if not parts:
        return
    ids = pd.Index(np.concatenate([piece.ids for piece, _ in parts])).unique()
    cells = np.concatenate(
        [numbers[one.forecast] * len(ids) + ids.get_indexer(one.ids)[one.id] for one, numbers in parts]
    )
    cells, first, cell = np.unique(cells, True, True)
    values, start = np.concatenate([piece.value for piece, _ in parts])[first], 0
    for piece, _ in parts:
        if (differs := values[cell[start : (start := start + len(piece.value))]] != piece.value).any():
            raise _clash(piece, differs.argmax())
    rows, starts, counts = np.unique(cells // len(ids), return_index=True, return_counts=True)
    for count in np.unique(counts):
        block = starts[counts == count, None] + np.arange(count)
        yield Draws(rows[counts == count], cells[block] % len(ids), values[block])


def read_forecasts(
    sources: Sequence[TableSource | Submitted], parsing: ParseOptions, notices: Notices
) -> Submitted:
    """Read forecasts. Every column but the output type, its id, the value and the outcome tells them apart."""
    if len(sources) == 1 and isinstance(sources[0], Submitted):
        return sources[0]
    pieces = _with_runs_apart(list(_pieces(sources, parsing, notices)), notices)
    if not pieces:
        raise InputError("There are no forecasts to score. Give rows of output_type quantile or sample.")
    keys, numbers, by_piece = _numbered(pieces)
    if others := sorted(set(keys.columns) - {column.name for column in FORECASTS.columns}):
        notices.note(f"Forecasts are also told apart by {listing(others)}.")
    levels = np.unique(np.concatenate([piece.ids for piece in pieces if not piece.is_sample] or [LEVELS]))
    _check_size((numbers.max() + 1) * len(levels))
    values, parts = (
        np.full((numbers.max() + 1, len(levels)), np.nan),
        list(zip(pieces, by_piece, strict=True)),
    )
    for piece, own in parts:
        if not piece.is_sample:
            _fill(values, levels, piece, own)
    samples = list(_draws([(piece, own) for piece, own in parts if piece.is_sample]))
    for draws in samples:
        alone = np.isnan(values[draws.rows]).all(axis=1)
        values[draws.rows[alone]] = quantiles_of(draws.values[alone].T, levels)
    observed = _own_outcomes(keys, numbers) if OBSERVED in keys else None
    keys = keys.iloc[np.unique(numbers, return_index=True)[1]].drop(columns=OBSERVED, errors="ignore")
    forecasts = Quantiles(keys.reset_index(drop=True), levels, values)
    _check_levels(forecasts, keys.index)
    return Submitted(forecasts, observed, samples)


def _own_outcomes(keys: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
    """Return each forecast's outcome. Models are held to one, even where only some files give it."""
    tasks = group_numbers(keys, keys.columns.drop(["model_id", OBSERVED]))
    lowest, highest = (keys[OBSERVED].groupby(tasks).transform(end) for end in ("min", "max"))
    if (differs := (lowest < highest).to_numpy()).any():
        (source, row), key = (
            keys.index[differs.argmax()],
            keys.iloc[differs.argmax()].drop(["model_id", OBSERVED]),
        )
        raise InputError(f"{source}, row {row}: {describe(key)} has two different outcomes. Keep one.")
    return lowest.groupby(numbers).first().to_numpy()
