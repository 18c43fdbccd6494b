"""Training and test rows, such that no person or group stands on both sides.

A split depends on the groups' names and the generator, never on the order of the rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from longcast._core.errors import InputError


class Split(NamedTuple):
    """Row positions. A list of these can be scikit-learn's `cv`."""

    train: np.ndarray
    test: np.ndarray


def _shuffled_strata(
    groups: ArrayLike, labels: ArrayLike | None, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each row's group number, and the shuffled numbers of the groups with and without a positive row."""
    names, numbers = np.unique(np.asarray(groups), return_inverse=True)
    positive = np.zeros(len(names), bool)
    if labels is not None:
        positive[numbers[np.asarray(labels, bool)]] = True
    return numbers, [rng.permutation(np.flatnonzero(stratum)) for stratum in (positive, ~positive)]


def _split(in_test: np.ndarray) -> Split:
    return Split(np.flatnonzero(~in_test), np.flatnonzero(in_test))


def holdout(groups: ArrayLike, labels: ArrayLike | None, share: float, rng: np.random.Generator) -> Split:
    """Return about `share` of the groups for testing, stratified by the yes-or-no `labels` if there are any."""
    numbers, strata = _shuffled_strata(groups, labels, rng)
    # Each side gets one of a stratum's groups at least, if it has two.
    sizes = [min(max(1, round(share * len(stratum))), len(stratum) - 1) for stratum in strata]
    held = np.concatenate([stratum[:size] for stratum, size in zip(strata, sizes, strict=True)])
    return _split(np.isin(numbers, held))


def folds(groups: ArrayLike, labels: ArrayLike | None, count: int, rng: np.random.Generator) -> list[Split]:
    """Return `count` splits whose test sides hold each row once, stratified like `holdout`."""
    numbers, strata = _shuffled_strata(groups, labels, rng)
    multinomial_split = np.concatenate(strata)
    if len(multinomial_split) < count:
        raise InputError(
            f"{count} folds need {count} people or groups, and there are {len(multinomial_split)}. Add more."
        )
    fold_of_row = np.argsort(multinomial_split)[numbers] % count
    return [_split(fold_of_row == fold) for fold in range(count)]
