"""Whether a difference in skill is more than chance.

Neighbouring origins forecast the same periods, so origins are resampled in blocks, with all their
locations. Few blocks understate the spread, and Student's t makes up for that.
"""

import math

import numpy as np
import pandas as pd

from longcast._core.seeds import generator
from longcast._forecasting.evaluation.scoring import Scored, pairwise_totals, skill_from

RESAMPLES = 1000
CONFIDENCE = 0.95
MIN_ORIGINS = 6


def _overlap(keys: pd.DataFrame, origins: np.ndarray) -> int:
    """How many origins in a row forecast one period."""
    reach = (keys["target_end_date"] - keys["reference_date"]).max() if "target_end_date" in keys else pd.NaT
    spacing = pd.Series(origins).diff().median()
    # Months differ in length, so a reach of six can be a little over six spacings.
    return 1 if pd.isna(reach) else max(1, math.ceil(reach / spacing - 0.25))


def _block_weights(origins: int, block: int, seed: int) -> np.ndarray:
    """Resample × origin: how often each is drawn. Blocks wrap round, so the ends count as much as the rest."""
    starts = generator(seed, "blocks").integers(origins, size=(RESAMPLES, math.ceil(origins / block), 1))
    drawn = ((starts + np.arange(block)) % origins).reshape(RESAMPLES, -1)[:, :origins]
    return np.array([np.bincount(row, minlength=origins) for row in drawn], float)


def noise_factors(scored: Scored, rival: str, seed: int) -> pd.Series:
    """By model: the 95% range of its WIS over the rival's is that ratio, divided and multiplied by this.

    `scored` holds one target. The factors are NaN where there are too few origins to tell.
    """
    unknown = pd.Series(np.nan, scored.models)
    if "reference_date" not in scored.keys:
        return unknown
    origins, origin_of_row = np.unique(scored.keys["reference_date"], return_inverse=True)
    count = len(origins)
    if count < MIN_ORIGINS or count < 2 * (overlap := _overlap(scored.keys, origins)):
        return unknown
    from scipy.special import stdtrit

    block = min(count // 2, math.ceil(max(1.5 * overlap, count ** (1 / 3))))
    weights = _block_weights(count, block, seed)
    by_origin = pairwise_totals(scored.by_task(scored.comparable_wis), scored.per_task(origin_of_row))
    skill = skill_from((weights @ own, weights @ theirs, weights @ both) for own, theirs, both in by_origin)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # A model that some resamples miss has too few origins of its own, and its spread is NaN.
        spread = np.log(scored.scaled(skill, rival)).std(axis=0) * np.sqrt(count / (count - block))
        factors = np.exp(spread * stdtrit(1.5 * (count / block - 1), (1 + CONFIDENCE) / 2))
    return pd.Series(factors, scored.models)


def beyond_noise(ratio: float, factor: float) -> bool:
    return bool(ratio > factor or ratio * factor < 1)
