"""From per-person risks to the change in risk between infection periods.

Wearers are no random sample and their label is not the health system's diagnosis, so the forecast uses
only how their risk changes. Period means are noisy: they are read as a constant, a drift or a step,
weighed by the evidence, and samples from that mixture carry the uncertainty into the paths.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from longcast._core.calendar import PERIODS_PER_YEAR, period_name
from longcast._core.counts import ALL, Counts
from longcast._core.names import place_key
from longcast._core.risk import Risk
from longcast._core.seeds import generator
from longcast._forecasting.resampling import softmax, systematic_resample

SAMPLES, PROPOSALS = 100, 1000
MIN_PEOPLE = 20  # in all; fewer say nothing
OWN_TREND_PEOPLE = 1000  # a location with fewer follows everyone's trend
MIN_SEPARATION = 0.02  # between mean_if_case and mean_if_not
MIN_RATIO = 0.1
# Priors, on risk relative to its overall mean.
STEP_SIZE, DRIFTS_PER_YEAR = 0.5, (0.1, 0.3)
CONSTANT_PRIOR, DRIFT_PRIOR, STEP_PRIOR = 0.1, 0.05, 0.85


@dataclass(frozen=True)
class RiskTrend:
    """The wearers' risk by infection period, from the first period of the counts."""

    people: np.ndarray
    mean_risk: np.ndarray  # as the classifier gave it; NaN where nobody was scored
    samples: np.ndarray | None  # sample × period: the share with Long COVID. None with too few people


def risk_trends(
    risk: Risk, counts: Counts, length: int, as_of: date | None, seed: int
) -> dict[str, RiskTrend]:
    """Return each location's trend over `length` periods, and everyone's under `all`."""
    rows = risk.known_on(as_of)
    position = rows["infection_date"].dt.to_period(counts.periods.freqstr).array.asi8 - counts.periods.asi8[0]
    rows = rows.assign(position=position)[(position >= 0) & (position < length)]
    rows = rows.assign(weight=_case_mix_weights(rows, counts))
    per_year = PERIODS_PER_YEAR[period_name(counts.periods)]

    def trend(people: pd.DataFrame, name: str) -> RiskTrend:
        return _trend(people, length, per_year, generator(seed, "risk", name))

    trends = dict.fromkeys([ALL, *counts.locations], trend(rows, ALL))
    if "location" in rows and counts.locations != (ALL,):
        names = {place_key(name): name for name in counts.locations}
        for name, people in rows.groupby(rows["location"].dropna().map(place_key).map(names)):
            if len(people) >= OWN_TREND_PEOPLE:
                trends[name] = trend(people, name)
    return trends


def _case_mix_weights(rows: pd.DataFrame, counts: Counts) -> np.ndarray:
    """Return weights that give each period's wearers the strata of that period's cases."""
    weights = np.ones(len(rows))
    position = np.minimum(rows["position"].to_numpy(), len(counts.periods) - 1)
    strata = [name.split(".") for name in counts.series if name.count(".") == 2]
    for factor in sorted({factor for _, factor, _ in strata} & set(rows.columns)):
        levels = {parts[2]: ".".join(parts) for parts in strata if parts[1] == factor}
        cases = np.array([np.nansum(counts.series[name], axis=0) for name in levels.values()])
        level = pd.Index(levels).get_indexer(rows[factor].astype(str).str.lower())
        wanted = (cases / np.maximum(cases.sum(axis=0), 1))[level, position]
        held = pd.Series(weights).groupby([position, level]).transform("sum") / pd.Series(weights).groupby(
            position
        ).transform("sum")
        weights *= np.where((level >= 0) & (wanted > 0), np.clip(wanted / held.to_numpy(), 1 / 3, 3), 1)
    return weights


def _as_prevalence(rows: pd.DataFrame) -> pd.Series:
    """Return values whose mean estimates prevalence. A classifier's own mean understates a change in it."""
    stage = rows["stage"].fillna("") if "stage" in rows else np.zeros(len(rows))
    if {"mean_if_case", "mean_if_not"} <= set(rows.columns):
        separation = rows["mean_if_case"] - rows["mean_if_not"]
        if (separation >= MIN_SEPARATION).mean() > 0.5:
            return (rows["risk"] - rows["mean_if_not"]) / separation.where(separation >= MIN_SEPARATION)
    # Recent infections are all at an early stage, so a gap between stages would pass for a change.
    means = rows["risk"].groupby([rows["position"], stage]).mean().unstack()
    gaps = means.sub(means[means.count().idxmax()], axis=0).mean().fillna(0)
    return rows["risk"] - gaps.reindex(stage).to_numpy()


def _trend(rows: pd.DataFrame, length: int, per_year: int, random: np.random.Generator) -> RiskTrend:
    people = np.bincount(rows["position"], minlength=length)
    mean_risk = np.bincount(rows["position"], rows["risk"], length) / np.where(people, people, np.nan)
    if len(rows) < MIN_PEOPLE:
        return RiskTrend(people, mean_risk, None)
    rows = rows.assign(value=_as_prevalence(rows)).dropna(subset="value")
    stage = rows["stage"].fillna("") if "stage" in rows else np.zeros(len(rows))
    within = rows["value"] - rows["value"].groupby(rows["position"]).transform("mean")
    noise = np.maximum((within**2).groupby(stage).transform("mean"), 0.1 * rows["value"].var()) + 1e-6
    weight = rows["weight"] / noise
    total = np.bincount(rows["position"], weight, length)
    seen = np.flatnonzero(total)
    means = np.bincount(rows["position"], weight * rows["value"], length)[seen] / total[seen]
    variances = np.bincount(rows["position"], weight**2 * noise, length)[seen] / total[seen] ** 2
    # A mean near zero would blow up every ratio to it.
    overall = max(np.average(means, weights=1 / variances), rows["risk"].mean() / 2, 1e-6)
    ratios = _sample_ratios(seen, means / overall - 1, variances / overall**2, length, per_year, random)
    samples = overall * ratios
    samples.flags.writeable = False
    return RiskTrend(people, mean_risk, samples)


def _sample_ratios(
    seen: np.ndarray,
    values: np.ndarray,
    variances: np.ndarray,
    length: int,
    per_year: int,
    random: np.random.Generator,
) -> np.ndarray:
    """Sample the risk relative to its mean.

    Each hypothesis is a basis (period × term) with standard normal coefficients.
    """
    time = np.arange(length)
    level, after = np.ones((length, 1)), (time[:, None] >= time).astype(float)
    steps = seen[1 :: max(1, per_year // 12)]
    bases = [
        level,
        *(np.hstack([level, after * drift / np.sqrt(per_year)]) for drift in DRIFTS_PER_YEAR),
        *(np.hstack([level, STEP_SIZE * after[:, [step]]]) for step in steps),
    ]
    drifts = len(DRIFTS_PER_YEAR)
    priors = [
        CONSTANT_PRIOR,
        *[DRIFT_PRIOR / drifts] * drifts,
        *[STEP_PRIOR / max(1, len(steps))] * len(steps),
    ]
    covariances = np.array([basis[seen] @ basis[seen].T + np.diag(variances) for basis in bases])
    misfit = np.linalg.solve(covariances, values[:, None])[..., 0] @ values
    evidence = np.log(priors) - (misfit + np.linalg.slogdet(covariances)[1]) / 2
    samples = []
    for index, count in enumerate(random.multinomial(PROPOSALS, softmax(evidence))):
        basis = bases[index]
        prior = basis @ random.standard_normal((basis.shape[1], count))
        noise = np.sqrt(variances)[:, None] * random.standard_normal((len(seen), count))
        surprise = np.linalg.solve(covariances[index], values[:, None] - prior[seen] - noise)
        samples.append(prior + basis @ (basis[seen].T @ surprise))
    return _on_log_scale(np.maximum(1 + np.hstack(samples).T, MIN_RATIO), random)


def _on_log_scale(ratios: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Resample so that a fall to a quarter is as surprising as a fourfold rise, not as a rise by three quarters."""
    first, last = ratios[:, 0], ratios[:, -1]
    weights = softmax(
        np.minimum((last - first) ** 2 - np.log(last / first) ** 2, 0) / (2 * STEP_SIZE**2)
        - np.minimum(np.log(last / first), 0)
    )
    return ratios[systematic_resample(weights, SAMPLES, random)]
