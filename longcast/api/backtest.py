"""`longcast.backtest`: how models would have done at past origins."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.caller import option
from longcast._core.notices import Notices
from longcast._core.options import as_tuple
from longcast._forecasting.evaluation.backtest import Backtest, choose_origins, run_backtest
from longcast._forecasting.evaluation.quantiles import KEYS
from longcast._forecasting.evaluation.scoring import Scored, grouping
from longcast._forecasting.tables import failure_table
from longcast.api.score import ScoreResult
from longcast.api.signature import takes
from longcast.hubverse.outcomes import OwnForecasts, RecordedTarget
from longcast.options.evaluation import BacktestOptions
from longcast.output.folder import write_csv, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.choose_models import models_from
from longcast.pipeline.load import mark_simulated, optional_period, read_task
from longcast.reports.backtest.report import ScoreReport

FORECASTS_PER_WRITE = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class BacktestResult(ScoreResult):
    table_names = (*ScoreResult.table_names, "failures", "quantiles")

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
        return OwnForecasts(self.backtest.forecasts, self.backtest.observed, target=self.target)

    def write_files(self, folder: Path) -> None:
        self.report.write(folder / "report.html")
        for name in self.table_names:
            if name != "quantiles":
                write_csv(getattr(self, name), folder / f"{name}.csv")
        # A piece at a time: the whole table can run to tens of millions of rows.
        forecasts = self.backtest.forecasts
        for start in range(0, len(forecasts.keys), FORECASTS_PER_WRITE):
            piece = forecasts.take(slice(start, start + FORECASTS_PER_WRITE))
            write_csv(piece.table(categorical=True), folder / "quantiles.csv", append=start > 0)
        write_json(self.record, folder / "run.json")


@takes(BacktestOptions)
def backtest(options: BacktestOptions) -> BacktestResult:
    """Forecast from each of several past origins with what was known then, and score the forecasts.

    `model` also takes your own `longcast.Model`. `flat` always runs beside the models named.
    With `out`, it writes report.html, run.json and each table of the result as CSV.
    """
    grouping(options.by, KEYS)
    models = models_from([*as_tuple(options.model), "flat"], options.variants)
    if options.baseline not in [model.name for model in models]:
        models += models_from([options.baseline], options.variants)
    task = read_task(options, models)
    options = mark_simulated(options, task)
    first = optional_period(task, options.first_origin, "first_origin")
    last = optional_period(task, options.last_origin, "last_origin")
    origins = choose_origins(task, first, last, options.step, options.gap)
    run = run_backtest(
        task, models, origins, gap=options.gap, workers=options.workers, progress=options.progress
    )
    run.check_scored(f"Change {option('first_origin')} or {option('last_origin')}.")

    notices = Notices(run.notices).note(*(f"{model}: {text}" for model, text in run.assumptions))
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
    dates = [str(origin.end_time.date()) for origin in origins]
    result = BacktestResult(
        evaluation=evaluation,
        by=options.by,
        backtest=run,
        target=RecordedTarget(options.target, options.period, task.kind, "The backtest"),
        record=run_record(
            "backtest", options, models, [*notices.banners, *notices.notes], origins=dates, kind=task.kind
        ),
        notices=notices,
        inputs=options.files,
    )
    if options.out:
        result.write(options.out)
    return result
