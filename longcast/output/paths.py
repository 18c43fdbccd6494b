"""Sample paths as a file."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from longcast._core import calendar
from longcast._forecasting.forecast import Forecast

BATCH = 100  # locations at a time, so that memory stays small
_NAME = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    {
        "model_id": _NAME,
        "reference_date": pa.date32(),
        "target": _NAME,
        "horizon": pa.int32(),
        "target_end_date": pa.date32(),
        "location": _NAME,
        "output_type": _NAME,
        "output_type_id": pa.int32(),
        "value": pa.float32(),
    }
)


def write_paths(forecasts: Iterable[Forecast], path: Path) -> None:
    """Write a hubverse table of samples. One `output_type_id` is one future, across periods and locations."""
    with pq.ParquetWriter(path, SCHEMA) as writer:
        for forecast in forecasts:
            for first in range(0, len(forecast.locations), BATCH):
                paths = forecast.paths[first : first + BATCH]
                place, draw, step = np.indices(paths.shape, np.int32).reshape(3, -1)
                model, target, kind = (
                    pa.DictionaryArray.from_arrays(np.zeros_like(step), [text])
                    for text in (forecast.model, "incident", "sample")
                )
                origin = np.full(len(step), np.datetime64(calendar.last_day(forecast.origin)))
                locations = pa.DictionaryArray.from_arrays(place, forecast.locations[first : first + BATCH])
                ends = calendar.last_days(forecast.periods)[step]
                columns = [model, origin, target, step + 1, ends, locations, kind, draw + 1, paths.ravel()]
                writer.write_table(pa.table(columns, schema=SCHEMA))
