"""The built-in models. Each is a frozen specification that `model=` takes, as it takes its name."""

from longcast._forecasting.model import Model
from longcast._forecasting.models.arima import Arima
from longcast._forecasting.models.baselines import LaggedShare, Weibull, WeibullAdjusted
from longcast._forecasting.models.default.convolution import Convolution
from longcast._forecasting.models.default.model import Default
from longcast._forecasting.models.ensemble import Ensemble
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
    "Var",
    "Weibull",
    "WeibullAdjusted",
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
