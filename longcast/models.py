"""The built-in models. Each is a frozen specification that `model=` takes, as it takes its name."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from longcast._core.errors import InputError, listing, suggestion
from longcast._core.options import as_tuple
from longcast._forecasting.model import Model
from longcast._forecasting.models.adapters import Regressor, StatsForecast, paths_from_quantiles
from longcast._forecasting.models.arima import Arima
from longcast._forecasting.models.baselines import LaggedShare, Weibull, WeibullAdjusted
from longcast._forecasting.models.default.convolution import Convolution
from longcast._forecasting.models.default.model import Default
from longcast._forecasting.models.ensemble import Combination
from longcast._forecasting.models.flat import Flat
from longcast._forecasting.models.neural import Neural
from longcast._forecasting.models.paper_ensemble import PaperEnsemble
from longcast._forecasting.models.var import Var

__all__ = [
    "Arima",
    "Convolution",
    "Default",
    "Ensemble",
    "Flat",
    "LaggedShare",
    "Neural",
    "PaperEnsemble",
    "Regressor",
    "StatsForecast",
    "Var",
    "Weibull",
    "WeibullAdjusted",
    "paths_from_quantiles",
]

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        Default,
        Flat,
        LaggedShare,
        Weibull,
        WeibullAdjusted,
        Convolution,
        Arima,
        Var,
        Neural,
        PaperEnsemble,
    )
}


@dataclass(frozen=True, kw_only=True)
class Ensemble(Combination):
    """Several models as one: the `weights`' mean of their quantiles, or with `pool="linear"` a mix of their paths."""

    members: Sequence[Model | str] = field(kw_only=False)  # type: ignore[assignment]
    name: str = "ensemble"

    def __post_init__(self) -> None:
        members = as_tuple(self.members)
        for name in (one for one in members if not (isinstance(one, Model) or str(one) in MODELS)):
            raise InputError(
                f"The ensemble '{self.name}' has no model as its member {name!r}.{suggestion(str(name), MODELS)} "
                f"Give a longcast.Model, or one of {listing(MODELS, 20, 'or')}."
            )
        object.__setattr__(
            self, "members", tuple(MODELS[one](name=one) if isinstance(one, str) else one for one in members)
        )
        super().__post_init__()
