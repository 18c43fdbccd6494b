"""Which models the forecasting paper's comparison runs on a counts table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from longcast._core.caller import option
from longcast._core.counts import CASES, Archive
from longcast._core.errors import InputError, listing
from longcast._core.notices import Notices
from longcast._core.tables import matching_columns
from longcast._forecasting.model import Model
from longcast._forecasting.models.baselines import STRATA, LaggedShare, Weibull, WeibullAdjusted
from longcast._forecasting.models.ensemble import Combination
from longcast._forecasting.models.flat import Flat
from longcast._forecasting.models.paper_ensemble import PaperEnsemble

OVERALL = "overall-ensemble"
BASELINES = (LaggedShare(fit=True), Weibull(fit=True), WeibullAdjusted(fit=True), Flat())
# The ensembles whose results the paper reports.
IN_THE_PAPER = (
    "pasc-encounters-lag0",
    "covid-metrics-lag0",
    "covid-metrics-lag6",
    "everything-lag0",
    "everything-lag3",
    "everything-lag6",
)


@dataclass(frozen=True)
class Variant:
    """A covariate set at one lag. Its name is that of its ensemble."""

    covariate_set: str
    ensemble: PaperEnsemble

    @property
    def name(self) -> str:
        return self.ensemble.name

    @property
    def members(self) -> dict[str, Model]:
        """By their names in the comparison."""
        return {f"{self.name}-{member.name}": member for member in self.ensemble.members}


@dataclass(frozen=True)
class ComparisonDesign:
    variants: Sequence[Variant]
    added: Sequence[Model]  # the user's choice
    baselines: Sequence[Model]
    skipped: Mapping[str, str]  # covariate sets and baselines, each with its reason
    notices: Notices

    @property
    def singles(self) -> list[Model]:
        return [*self.added, *self.baselines]

    @property
    def names(self) -> list[str]:
        """Of every model that runs."""
        crossed = [name for variant in self.variants for name in (*variant.members, variant.name)]
        return [*(model.name for model in self.singles), *crossed, *([OVERALL] if crossed else [])]


def _unusable(baseline: Model, archive: Archive) -> str | None:
    if isinstance(baseline, Flat):
        return None
    if not archive.kind.is_count:
        return f"{archive.target} is no count of people"
    if not archive.driver:
        return f"there is no column {CASES}, and no {option('driver')}"
    if not archive.driver_counts_people:
        return f"{archive.driver} does not count each location's own cases"
    if baseline.columns() and not matching_columns(archive.series, STRATA):
        return f"there is no column {STRATA}"
    return None


def design_comparison(
    archive: Archive, sets: Mapping[str, Sequence[str]], lags: Sequence[int], added: Sequence[Model]
) -> ComparisonDesign:
    available = [name for name in archive.series if name != archive.target]
    stand_ins = {CASES: archive.driver} if archive.driver and not matching_columns(available, CASES) else {}
    variants, skipped = [], {}
    for name, listed in sets.items():
        if not listed:
            raise InputError(f"The covariate set '{name}' is empty. List its columns, or remove it.")
        columns = tuple(stand_ins.get(column, column) for column in listed)
        if absent := [column for column in columns if not matching_columns(available, column)]:
            skipped[name] = f"there is no covariate column {listing(absent).replace(' and ', ' or ')}"
            continue
        variants += [
            Variant(name, PaperEnsemble(name=f"{name}-lag{lag}", covariates=columns, lag=lag))
            for lag in sorted(set(lags))
        ]
    baselines = [model for model in BASELINES if model.name not in [one.name for one in added]]
    skipped |= {model.name: reason for model in baselines if (reason := _unusable(model, archive))}
    notes = [f"{driver} stands in for {CASES} in the covariate sets." for driver in stand_ins.values()]
    design = ComparisonDesign(
        variants, added, [m for m in baselines if m.name not in skipped], skipped, Notices().note(*notes)
    )
    if clashes := [name for name, count in Counter(design.names).items() if count > 1]:
        raise InputError(f"Two models in the comparison are named '{clashes[0]}'. Rename yours.")
    return design


def grid_of(
    name: str, sets: Mapping[str, Sequence[str]], lags: Sequence[int]
) -> tuple[Mapping[str, Sequence[str]], Sequence[int]] | None:
    """Return the covariate sets and lags behind one of the comparison's names; None for any other name."""
    if name == OVERALL:
        return sets, lags
    found = re.fullmatch(r"(.+)-lag(\d{1,3})(-arima|-neural|-var)?", name)
    return ({found[1]: sets[found[1]]}, [int(found[2])]) if found and found[1] in sets else None


def model_named(name: str, archive: Archive, sets: Mapping[str, Sequence[str]], lags: Sequence[int]) -> Model:
    """Return the model that has this name in the comparison of these covariate sets and lags."""
    design = design_comparison(archive, sets, lags, [])
    if not design.variants:
        raise InputError(
            f"'{name}' can't run: {design.skipped[next(iter(sets))]}. Add it, or leave that model out."
        )
    if name == OVERALL:
        return Combination(name=name, members=tuple(variant.ensemble for variant in design.variants))
    return replace(design.variants[0].members.get(name, design.variants[0].ensemble), name=name)


def model_table(design: ComparisonDesign) -> pd.DataFrame:
    """Describe each model, by `model_id`."""
    rows: list[tuple[str, str, str | None, int | None]] = [
        *((model.name, "added", None, None) for model in design.added),
        *((model.name, "baseline", None, None) for model in design.baselines),
        (OVERALL, "overall", None, None),
    ]
    for variant in design.variants:
        kinds = {name: member.name for name, member in variant.members.items()} | {variant.name: "ensemble"}
        rows += [(name, kind, variant.covariate_set, variant.ensemble.lag) for name, kind in kinds.items()]
    table = pd.DataFrame(rows, columns=["model_id", "kind", "covariate_set", "lag"])
    return table.astype({"lag": "Int64"}).set_index("model_id").loc[design.names]
