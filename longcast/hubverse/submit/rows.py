"""Paths as the rows that a hub's model task asks for."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._forecasting.evaluation.quantiles import DECIMALS, group_numbers, hubverse_rows
from longcast._forecasting.forecast import quantiles_of
from longcast._forecasting.history import DRAWS
from longcast.hubverse.submit.config import ModelTask, OutputType, SampleRule
from longcast.hubverse.submit.new import SAMPLES

KINDS = ("quantile", "mean", "median", "sample")


def _sample_count(rule: SampleRule) -> int:
    return min(max(SAMPLES, rule.min_samples_per_task), rule.max_samples_per_task)


def _can_give(name: str, kind: OutputType) -> bool:
    rule = kind.output_type_id_params
    if name == "quantile":
        levels = kind.output_type_id.allowed
        return bool(levels) and all(isinstance(level, float | int) and 0 <= level <= 1 for level in levels)
    return name in KINDS and (name != "sample" or (rule is not None and 0 < _sample_count(rule) <= DRAWS))


def offered_kinds(task: ModelTask) -> Mapping[str, OutputType]:
    kinds = {name: kind for name, kind in task.output_type.items() if _can_give(name, kind)}
    lacking = [name for name, kind in task.output_type.items() if name not in kinds and kind.required]
    if lacking or not kinds:
        raise InputError(
            f"{option('hub')}: it requires the output type {listing(lacking or task.output_type)}. Longcast gives "
            f"quantiles, means, medians and up to {DRAWS:,} samples. Choose another {option('hub_target')}."
        )
    return kinds


def _levels(kind: OutputType) -> list[float]:
    return sorted(set(kind.output_type_id.allowed))


def _values(name: str, kind: OutputType, draws: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Step × id."""
    if kind.output_type_id_params:
        return paths[draws[: _sample_count(kind.output_type_id_params)]].T
    if name == "mean":
        return paths.mean(axis=0)[:, None]
    return quantiles_of(paths, _levels(kind) if name == "quantile" else [0.5])


def _sample_ids(keys: pd.DataFrame, rule: SampleRule) -> np.ndarray:
    """Rows share an id only inside one compound task."""
    compound = [name for name in rule.compound_taskid_set if name in keys]
    groups = group_numbers(keys, compound) if compound else np.zeros(len(keys), int)
    return groups[:, None] * _sample_count(rule) + np.arange(1, _sample_count(rule) + 1)


def task_rows(
    keys: pd.DataFrame, kinds: Mapping[str, OutputType], paths: Iterable[np.ndarray], draws: np.ndarray
) -> Iterator[pd.DataFrame]:
    """`keys` has a row for each step of each of `paths` (draw × step). Samples take the first of `draws`."""
    readers = {name: partial(_values, name, kind, draws) for name, kind in kinds.items()}
    read = [{name: reader(each) for name, reader in readers.items()} for each in paths]
    for name, kind in kinds.items():
        values = np.concatenate([each[name] for each in read])
        values = values.round(0 if kind.value.type == "integer" else DECIMALS)
        if values.min() < kind.value.minimum or values.max() > kind.value.maximum:
            raise InputError(
                f"{option('hub')}: it takes values from {kind.value.minimum:g} to {kind.value.maximum:g}, and "
                f"the forecast runs from {values.min():g} to {values.max():g}. Check {option('target')} and "
                f"{option('hub_target')}."
            )
        rule = kind.output_type_id_params
        ids = _sample_ids(keys, rule) if rule else np.array(_levels(kind) if name == "quantile" else np.nan)
        yield hubverse_rows(keys, name, ids, values)
