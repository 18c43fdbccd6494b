"""What users need from the inner packages: to catch errors, and to write a model."""

from longcast._core.delay import Delay, read_delay
from longcast._core.errors import FitError, InputError
from longcast._forecasting.history import History
from longcast._forecasting.model import Model, Sample
from longcast._forecasting.models.ensemble import Ensemble

__all__ = ["Delay", "Ensemble", "FitError", "History", "InputError", "Model", "Sample", "read_delay"]
