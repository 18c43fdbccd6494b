import numpy as np
import pandas as pd
import pytest

from longcast._core.counts import read_counts
from longcast._core.options import CountsOptions
from longcast._forecasting.inputs.task import Task


@pytest.fixture
def table():
    def make(values, start="2021-01-01", freq="MS", name="long_covid", **columns):
        values = np.atleast_2d(values)
        dates = pd.date_range(start, periods=values.shape[1], freq=freq)
        places = np.repeat([f"Clinic {number:03}" for number in range(len(values))], len(dates))
        return pd.DataFrame(
            {"date": np.tile(dates, len(values)), "location": places, name: values.ravel(), **columns}
        )

    return make


@pytest.fixture
def task():
    return lambda *tables, **options: Task(read_counts(tables, CountsOptions(**options)))
