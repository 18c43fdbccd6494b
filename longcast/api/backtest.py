"""`longcast.backtest`: how models would have done at past origins."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.errors import InputError
from longcast._core.parallel import Progress
from longcast._forecasting.evaluation.backtest import KEYS, Backtest, choose_origins, run_backtest
from longcast._forecasting.evaluation.quantiles import Quantiles
from longcast._forecasting.evaluation.scoring import grouping
from longcast._forecasting.tables import failure_table
from longcast.api.score import ScoreResult
from longcast.options.forecast import BacktestSettings
from longcast.options.run_file import job_from
from longcast.output.folder import PathLike, output_folder, write_csv, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.load import marked, models_from, optional_period, task_from
from longcast.reports.backtest.report import Evaluation

FORECASTS_PER_WRITE = 20_000


@dataclass(frozen=True)
class BacktestResult(ScoreResult):
    failures: pd.DataFrame
    out: Path | None
    _backtest: Backtest = field(repr=False)

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """The hubverse table. It has 23 rows per forecast, so it is built on first use."""
        table = self._backtest.forecasts.table()
        return table.astype(dict.fromkeys(table.select_dtypes("category"), object))


def backtest(
    counts: Any = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> BacktestResult:
    """Forecast from each of several past origins with what was known then, and score the forecasts.

    `counts` is a path or a DataFrame, or a list of them. `options` are those of `longcast backtest`, with
    underscores; `model` also takes your own `longcast.Model`. `flat` always runs beside the models named.
    With `out`, it writes report.html, quantiles.csv, scores.csv, scores_all.csv, failures.csv and run.json.
    """
    job = job_from(BacktestSettings, counts, out, config, options)
    settings = job.settings
    grouping(settings.by, KEYS)
    models = models_from([*settings.model, "flat"], settings.variants)
    if settings.baseline not in [model.name for model in models]:
        models += models_from([settings.baseline], settings.variants)
    task = task_from(job, models)
    job = marked(job, task)
    first = optional_period(task, settings.first_origin, "--first-origin")
    last = optional_period(task, settings.last_origin, "--last-origin")
    origins = choose_origins(task, first, last, settings.step, settings.gap)
    run = run_backtest(task, models, origins, settings.gap, settings.workers, progress)
    _require_scores(run)
    notes = [*run.notes, *run.caveats]
    banners = ["These counts are simulated."] if job.settings.simulated else []
    evaluation = Evaluation(
        "Backtest",
        run.scored,
        settings.baseline,
        notes,
        settings.noun,
        settings.period,
        run.own_failures,
        banners,
        settings.seed,
    )
    scores, summed = run.scored.tables(settings.by, settings.baseline)
    result = BacktestResult(scores, summed, notes, evaluation, failure_table(run.failures), job.out, run)
    if job.out:
        with output_folder(job.out, inputs=job.files) as folder:
            _write_quantiles(run.forecasts, folder / "quantiles.csv")
            for name in ("scores", "scores_all", "failures"):
                write_csv(getattr(result, name), folder / f"{name}.csv")
            result.report.write(folder / "report.html")
            dates = [str(origin.end_time.date()) for origin in origins]
            write_json(run_record("backtest", job, models, notes, origins=dates), folder / "run.json")
    return result


def _require_scores(run: Backtest) -> None:
    if len(run.scored) and run.scored.each["wis"].notna().any():
        return
    cause = f": {run.own_failures[-1].reason}" if run.failures else ""
    raise InputError(
        f"No forecast with a known outcome could be made{cause}. Change --first-origin or --last-origin."
    )


def _write_quantiles(forecasts: Quantiles, path: Path) -> None:
    """A piece at a time: the whole table can run to tens of millions of rows."""
    for start in range(0, len(forecasts.keys), FORECASTS_PER_WRITE):
        write_csv(forecasts.take(slice(start, start + FORECASTS_PER_WRITE)).table(), path, append=start > 0)
