"""The forecasting paper's ensemble: the mean of ARIMA, a neural net and a VAR on the same covariates."""

from dataclasses import dataclass

import numpy as np

from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample
from longcast._forecasting.models.arima import Arima
from longcast._forecasting.models.ensemble import Combination
from longcast._forecasting.models.neural import Neural
from longcast._forecasting.models.regression import WithCovariates
from longcast._forecasting.models.var import Var


@dataclass(frozen=True, kw_only=True)
class PaperEnsemble(WithCovariates):
    name: str = "paper-ensemble"

    @property
    def members(self) -> tuple[Model, ...]:
        return tuple(
            family(covariates=self.covariates, lag=self.lag, components=self.components)
            for family in (Arima, Neural, Var)
        )

    def sample(self, history: History, random: np.random.Generator) -> Sample:
        return Combination(name=self.name, members=self.members).sample(history, random)
