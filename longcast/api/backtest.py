"""`longcast.backtest`: how models would have done at past origins."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core import calendar
from longcast._core.caller import option
from longcast._core.delay import Delay
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.options import as_tuple
from longcast._forecasting.evaluation.backtest import Backtest, as_of_date, choose_origins, run_backtest
from longcast._forecasting.evaluation.comparison_design import grid_of, model_named
from longcast._forecasting.evaluation.quantiles import KEYS
from longcast._forecasting.evaluation.scoring import Scored, grouping
from longcast._forecasting.inputs.task import Task
from longcast._forecasting.model import Model
from longcast._forecasting.tables import failure_table
from longcast.api.score import EvaluationResult, ScoreResult
from longcast.api.signature import takes
from longcast.hubverse.outcomes import OwnForecasts, RecordedTarget
from longcast.options.evaluation import BacktestOptions, covariate_grid
from longcast.output.folder import write_csv, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.choose_models import check_models, models_from
from longcast.pipeline.load import mark_simulated, optional_period, read_task
from longcast.reports.backtest.report import ScoreReport

FORECASTS_PER_WRITE = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class ReplayedResult(EvaluationResult):
    """Forecasts from several origins, which `score` takes."""

    backtest: Backtest
    target: RecordedTarget
    record: dict[str, Any]  # run.json

    @property
    def failures(self) -> pd.DataFrame:
        """failures.csv: each model, location and origin without a forecast, and why."""
        return failure_table(self.backtest.failures)

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """quantiles.csv: the hubverse table."""
        return self.backtest.forecasts.table()

    def as_input(self, name: str) -> object:
        if name != "quantiles":
            return super().as_input(name)
        return OwnForecasts(
            self.backtest.forecasts,
            self.backtest.observed,
            target=self.target,
            from_records=self.from_records,
        )

    def write_files(self, folder: Path) -> None:
        for name in self.table_names:
            if name != "quantiles":
                write_csv(getattr(self, name), folder / f"{name}.csv")
        # A piece at a time: the whole table can run to tens of millions of rows.
        forecasts = self.backtest.forecasts
        for start in range(0, len(forecasts.keys), FORECASTS_PER_WRITE):
            piece = forecasts.take(slice(start, start + FORECASTS_PER_WRITE))
            write_csv(piece.table(categorical=True), folder / "quantiles.csv", append=start > 0)
        self.report.write(folder / "report.html")
        write_json(self.record, folder / "run.json")


@dataclass(kw_only=True, eq=False, repr=False)
class BacktestResult(ReplayedResult, ScoreResult):
    table_names = (*ScoreResult.table_names, "failures", "quantiles")


@takes(BacktestOptions)
def backtest(options: BacktestOptions) -> BacktestResult:
    """Forecast from each of several past origins with what was known then, and score the forecasts.

    `model` also takes your own `longcast.Model`. `flat` always runs beside the models named.
    With `out`, it writes report.html, run.json and each table of the result as CSV.
    """
    grouping(options.by, KEYS)
    models, task = _models_and_task(options)
    notices = check_models(models, options.variants, task)
    options = mark_simulated(options, task)
    first = optional_period(task, options.first_origin, "first_origin")
    last = optional_period(task, options.last_origin, "last_origin")
    origins = choose_origins(task, first, last, options.step, options.gap)
    delays = _refitted_delays(options, origins, notices)
    run = run_backtest(
        task,
        models,
        origins,
        gap=options.gap,
        delays=delays,
        workers=options.workers,
        progress=options.progress,
    )
    run.check_scored(f"Change {option('first_origin')} or {option('last_origin')}.")

    notices += run.notices
    notices.note(*(f"{model}: {text}" for model, text in run.assumptions))
    for model, count in Counter(failure.model_id for failure in run.own_failures).items():
        notices.problem(f"{model} failed in {count:,} of its runs; see failures.csv.")
    evaluation = ScoreReport(
        title="Backtest",
        score=partial(Scored.of, run.forecasts, run.observed, options.scale),
        baseline=options.baseline,
        scale=options.scale,
        notices=notices,
        noun=options.noun,
        unit=options.period,
        failures=run.own_failures,
        is_simulated=options.simulated,
    )
    dates = [str(calendar.last_day(origin)) for origin in origins]
    resolved = {"first_origin": dates[0], "last_origin": dates[-1]}
    said = [*notices.banners, *notices.notes]
    settings = replace(options, refit_delay=bool(delays))
    record = run_record("backtest", settings, models, said, task=task, resolved=resolved, origins=dates)
    result = BacktestResult(
        evaluation=evaluation,
        by=options.by,
        backtest=run,
        target=RecordedTarget(options.target, options.period, task.kind, "The backtest"),
        record=record,
        from_records=task.archive.from_records,
        notices=notices,
        inputs=options.files,
    )
    if options.out:
        result.write(options.out)
    return result


def _models_and_task(options: BacktestOptions) -> tuple[list[Model], Task]:
    """Look up the models and read their inputs. What one of compare's names stands for depends on the columns."""
    chosen = list(as_tuple(options.model)) or ["default", *options.variants]
    names = [getattr(choice, "name", choice) for choice in chosen]
    chosen += [name for name in ("flat", options.baseline) if name not in names]
    sets, lags = covariate_grid(options)
    grids = {
        name: grid
        for name in chosen
        if isinstance(name, str) and name not in options.variants and (grid := grid_of(name, sets, lags))
    }
    others = models_from(
        [one for one in chosen if not (isinstance(one, str) and one in grids)], options.variants
    )
    columns = [column for own, _ in grids.values() for listed in own.values() for column in listed]
    task = read_task(options, others, columns)
    compared = [model_named(name, task.archive, *grid) for name, grid in grids.items()]
    return models_from([*compared, *others], options.variants), task


def _refitted_delays(
    options: BacktestOptions, origins: pd.PeriodIndex, notices: Notices
) -> dict[pd.Period, Delay | None]:
    if not options.refit_delay:
        return {}
    if options.delay or not callable(options.refit_delay):
        raise InputError(
            f"{option('refit_delay')} needs records, and no {option('delay')}. Give a run file that has `records`, or "
            "in Python pass the result of `cohort` as `refit_delay`."
        )
    delays = options.refit_delay([as_of_date(origin, options.gap) for origin in origins])
    fitted = sum(delay is not None for delay in delays)
    rest = "" if fitted == len(origins) else " The others had too few cases, and went without one."
    notices.note(
        f"The delay was fitted on the records up to the as-of date at {fitted} of the {len(origins)} origins.{rest}"
    )
    return dict(zip(origins, delays, strict=True))
