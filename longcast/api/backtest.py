"""`longcast.backtest`: how models would have done at past origins."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.notices import Notices
from longcast._core.options import as_tuple
from longcast._forecasting.evaluation.backtest import Backtest, choose_origins, run_backtest
from longcast._forecasting.evaluation.quantiles import KEYS, Quantiles
from longcast._forecasting.evaluation.scoring import grouping
from longcast._forecasting.tables import failure_table
from longcast.api.score import ScoreResult
from longcast.api.signature import takes
from longcast.options.evaluation import BacktestOptions
from longcast.output.folder import write_csv, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.choose_models import models_from
from longcast.pipeline.load import mark_simulated, optional_period, read_task
from longcast.reports.backtest.report import ScoreReport

FORECASTS_PER_WRITE = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class BacktestResult(ScoreResult):
    table_names = ("scores", "scores_all", "failures", "quantiles")

    failures: pd.DataFrame
    forecasts: Quantiles
    record: Callable[[], dict[str, Any]]  # run.json, which hashes the inputs

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """The hubverse table. It has 23 rows per forecast, so it is built on first use."""
        return self.forecasts.table()

    def as_input(self, name: str) -> object:
        return self.quantiles if name == "quantiles" else super().as_input(name)

    def write_files(self, folder: Path) -> None:
        self.report.write(folder / "report.html")
        for name in ("scores", "scores_all", "failures"):
            write_csv(getattr(self, name), folder / f"{name}.csv")
        _write_quantiles(self.forecasts, folder / "quantiles.csv")
        write_json(self.record(), folder / "run.json")


@takes(BacktestOptions)
def backtest(options: BacktestOptions) -> BacktestResult:
    """Forecast from each of several past origins with what was known then, and score the forecasts.

    `model` also takes your own `longcast.Model`. `flat` always runs beside the models named.
    With `out`, it writes report.html, quantiles.csv, scores.csv, scores_all.csv, failures.csv and run.json.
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
    run = run_backtest(task, models, origins, options.gap, options.workers, options.progress)
    _require_scores(run)
    notices = Notices(run.notices).note(*(f"{model}: {text}" for model, text in run.assumptions))
    for model, count in Counter(failure.model_id for failure in run.own_failures).items():
        notices.problem(f"{model} failed in {count:,} of its runs; see failures.csv.")
    evaluation = ScoreReport(
        title="Backtest",
        scored=run.scored,
        baseline=options.baseline,
        notices=notices,
        noun=options.noun,
        unit=options.period,
        failures=run.own_failures,
        is_simulated=options.simulated,
        seed=options.seed,
    )
    scores, summed = run.scored.tables(options.by, options.baseline)
    dates = [str(origin.end_time.date()) for origin in origins]
    result = BacktestResult(
        scores=scores,
        scores_all=summed,
        evaluation=evaluation,
        failures=failure_table(run.failures),
        forecasts=run.forecasts,
        record=partial(run_record, "backtest", options, models, notices.notes, origins=dates),
        notices=notices,
        inputs=options.files,
    )
    if options.out:
        result.write(options.out)
    return result


def _require_scores(run: Backtest) -> None:
    if len(run.scored) and run.scored.each["wis"].notna().any():
        return
    cause = f": {run.own_failures[-1].reason}" if run.failures else ""
    raise InputError(
        f"No forecast with a known outcome could be made{cause}. Change {option('first_origin')} or "
        f"{option('last_origin')}."
    )


def _write_quantiles(forecasts: Quantiles, path: Path) -> None:
    """Write a piece at a time: the whole table can run to tens of millions of rows."""
    for start in range(0, len(forecasts.keys), FORECASTS_PER_WRITE):
        write_csv(forecasts.take(slice(start, start + FORECASTS_PER_WRITE)).table(), path, append=start > 0)
