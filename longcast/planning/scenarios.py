"""The forecast and the waiting lists under each scenario, and the patients that it adds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from longcast._core.errors import InputError, counted
from longcast._core.notices import Notices
from longcast._forecasting import tables
from longcast._forecasting.evaluation.quantiles import DECIMALS
from longcast._forecasting.forecast import Forecast, run_model
from longcast.pipeline.run import ForecastRun
from longcast.planning.capacity import Capacity, capacity
from longcast.planning.futures import Future, futures
from longcast.planning.inputs import PlanningInputs

MAIN = "Main forecast"


@dataclass(frozen=True, kw_only=True)
class Scenario:
    name: str
    assumption: str
    summed: np.ndarray  # draw × horizon, over the locations of the main forecast
    capacity: Capacity | None
    adds_slots: bool  # and leaves the forecast as it is


@dataclass(frozen=True, kw_only=True)
class Scenarios:
    table: pd.DataFrame  # forecast.csv's rows for each, and the rise in their median
    capacity: pd.DataFrame | None  # forecast_capacity.csv's rows for each, and the rise in people seen so far
    made: Sequence[Scenario]  # the main forecast comes first
    left_out: Mapping[str, Sequence[str]]  # each reason's scenarios


def _forecast(run: ForecastRun, future: Future) -> Forecast | str:
    """Return a scenario's forecast, or why there is none. Only changed drivers and risks need the model."""
    main = run.primary_forecast
    if future.lacks:
        return future.lacks
    if future.factors is not None:
        return replace(main, paths=main.paths * future.factors.astype(main.paths.dtype))
    if future.panel is None:
        return main
    made = run_model(run.primary_model, future.panel, run.task.seed, run.options.workers)
    if differing := set(made.locations) ^ set(main.locations):
        return f"the model could not forecast {counted(len(differing), 'location')} both with and without it"
    if np.array_equal(made.paths, main.paths):
        return f"it changes nothing that the model “{made.model}” uses for these {run.period}s"
    return made


def _seen(queues: Capacity) -> np.ndarray:
    """Return, for each row of the table, how many people have had a slot by then, on average."""
    table = queues.table
    arrived = table["demand_mean"].to_numpy().reshape(-1, len(queues.periods)).cumsum(axis=1).ravel()
    return (table["waiting_today"] + arrived - table["waiting_mean"]).to_numpy()


def _stacked(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, names=["scenario"]).reset_index(level=0).reset_index(drop=True)


def scenarios(
    run: ForecastRun, inputs: PlanningInputs, main_queues: Capacity | None, notices: Notices
) -> Scenarios | None:
    """Work out each scenario that was asked for. Those that can't be are added to `notices`."""
    asked = [Future(MAIN), *futures(run, inputs, main_queues)]
    if len(asked) == 1:
        return None
    if (names := pd.Index([future.name for future in asked])).has_duplicates:
        raise InputError(f"Two scenarios are named '{names[names.duplicated()][0]}'. Rename yours.")
    main = tables.summary_table(run.primary_forecast)
    made, summaries, lists, left_out = [], {}, {}, defaultdict(list)
    for future in asked:
        forecast = _forecast(run, future)
        if isinstance(forecast, str):
            left_out[forecast].append(future.name)
            if future.is_problem:
                notices.problem(f"The scenario “{future.name}” is left out: {forecast}.")
            continue
        is_main, queues = forecast is run.primary_forecast, main_queues
        summary = main if is_main else tables.summary_table(forecast)
        summaries[future.name] = summary.assign(added=(summary["median"] - main["median"]).round(DECIMALS))
        if main_queues and queues:
            if future.services or not is_main:
                queues = capacity(run, inputs, forecast, future.services or inputs.services)
            added = (_seen(queues) - _seen(main_queues)).round(DECIMALS)
            lists[future.name] = queues.table.assign(added_seen=added)
        made.append(
            Scenario(
                name=future.name,
                assumption=future.assumption,
                summed=forecast.summed,
                capacity=queues,
                adds_slots=future.services is not None,
            )
        )
    return Scenarios(
        table=_stacked(summaries), capacity=_stacked(lists) if lists else None, made=made, left_out=left_out
    )
