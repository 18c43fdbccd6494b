"""Random streams named by what they are for, so that order and workers can't change a result."""

import hashlib

import numpy as np

from longcast._core.options import DEFAULT_SEED

__all__ = ["DEFAULT_SEED", "generator"]


def generator(seed: int, *names: object) -> np.random.Generator:
    """The stream for `seed` and these names, such as a model, a location and an origin."""
    digest = hashlib.blake2b("\0".join(map(str, (seed, *names))).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
