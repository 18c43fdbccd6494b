"""`longcast.forecast`: the main job, from a table to a report."""

from collections.abc import Mapping, Sequence
from datetime import date

import pandas as pd

from longcast.api.forecast_result import ForecastResult
from longcast.api.signature import takes
from longcast.hubverse.submit.submission import prepare_submission
from longcast.options.forecast import ForecastOptions
from longcast.pipeline.choose_models import check_models, models_from
from longcast.pipeline.load import cut_at_as_of, mark_simulated, read_task_and_extras
from longcast.pipeline.run import PastCheck, run_forecast
from longcast.pipeline.warnings import forecast_notices
from longcast.planning.inputs import read_planning_inputs
from longcast.planning.plan import build_plan
from longcast.planning.strata import strata_columns


@takes(ForecastOptions)
def forecast(options: ForecastOptions) -> ForecastResult:
    """Forecast from one or more counts tables, given as paths, DataFrames or the result of `cohort`.

    Keywords override the keys of the run file `config`. Files are written only under `out` and `hub`, if given.
    Bad input raises `InputError`.
    """
    result = make_forecast(options)
    if options.out:
        result.write(options.out)
    elif result.hub_submission:
        result.hub_submission.write()
    return result


def make_forecast(
    options: ForecastOptions,
    expected: Sequence[str] = (),
    releases: Mapping[date, pd.DataFrame] | None = None,
) -> ForecastResult:
    """Read, cut, forecast, plan, check the past and report. Nothing is written.

    `expected` are locations known from earlier runs, which the planner's tables may name even if the counts
    have lost them. `releases` are the rows that those runs read, by their day.
    """
    models = models_from(options.model, options.variants)
    task, strata = read_task_and_extras(options, models, extras=strata_columns(options), releases=releases)
    about_models = check_models(models, options.variants, task)
    panel = cut_at_as_of(task, options)
    planning = read_planning_inputs(options, task, panel, expected)

    run = run_forecast(mark_simulated(options, task), task, panel, models)
    notices = forecast_notices(run)
    notices += about_models
    submission = prepare_submission(run, planning.geography, notices)
    plan = build_plan(run, planning, strata, notices)

    # Checking the past and drawing the report take most of the time, so they wait until they are asked for.
    return ForecastResult(
        run=run,
        plan=plan,
        past=PastCheck(run),
        hub_submission=submission,
        notices=notices,
        inputs=options.files,
    )
