"""`longcast.compare`: the forecasting paper's comparison, on your counts."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.errors import InputError
from longcast._core.parallel import Progress
from longcast._forecasting.evaluation.comparison import run_comparison
from longcast._forecasting.evaluation.comparison_design import BASELINES, check_grid, design_comparison
from longcast._forecasting.tables import failure_table
from longcast.options.forecast import CompareSettings
from longcast.options.run_file import job_from
from longcast.output.folder import PathLike, output_folder, write_csv, write_json
from longcast.output.run_record import run_record
from longcast.pipeline.load import marked, models_from, task_from
from longcast.reports.compare.report import Findings
from longcast.reports.page import Report

TABLES = ("fit", "scores", "horizons", "totals", "failures")


@dataclass(frozen=True)
class CompareResult:
    fit: pd.DataFrame  # by model and location, on the training periods
    scores: pd.DataFrame  # by model and target, over the rolling origins
    horizons: pd.DataFrame  # the same by horizon
    totals: pd.DataFrame  # by model and location, of the whole held-out stretch
    failures: pd.DataFrame
    selected: Sequence[str]  # the variants with the best training fit, best first
    skipped: Mapping[str, str]  # covariate sets and baselines, each with its reason
    notes: Sequence[str]
    out: Path | None
    findings: Findings = field(repr=False)

    @cached_property
    def report(self) -> Report:
        return self.findings.report()

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """Every forecast, as a hubverse table. It is large, so it is built on first use."""
        table = self.findings.comparison.backtest.forecasts.table()
        return table.astype(dict.fromkeys(table.select_dtypes("category"), object))


def compare(
    counts: Any = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> CompareResult:
    """Fit every covariate set at every lag, hold out the last `horizon` periods, and score the forecasts.

    `counts` is a path or a DataFrame, or a list of them. `options` are those of `longcast compare`, with
    underscores, and `covariate_sets` and `variants` as in a run file. `model` also takes your own
    `longcast.Model`. With `out`, it writes report.html, run.json and each table of the result as CSV.
    """
    job = job_from(CompareSettings, counts, out, config, options)
    job = replace(job, settings=_with_papers_grid(job.settings))
    settings = job.settings
    check_grid(settings.covariate_sets, settings.lag)
    added = models_from([*settings.model, *settings.variants], settings.variants)
    columns = [column for listed in settings.covariate_sets.values() for column in listed]
    task = task_from(job, [*added, *BASELINES], columns)
    job = marked(job, task)
    design = design_comparison(task.archive, settings.covariate_sets, settings.lag, added)
    comparison = run_comparison(task, design, settings.workers, progress)
    run = comparison.backtest
    if not run.scored.each["wis"].notna().any():
        raise InputError(f"No model could forecast these counts: {run.failures[0].reason}. Check the table.")
    findings = Findings(comparison, task.archive.at(), job.settings)
    result = CompareResult(
        findings.fit,
        run.scored.table(),
        findings.horizons,
        findings.totals,
        failure_table(run.failures),
        findings.selected,
        design.skipped,
        findings.notes,
        job.out,
        findings,
    )
    if job.out:
        models = [*design.singles, *(variant.ensemble for variant in design.variants)]
        record = run_record(
            "compare", job, models, result.notes, selected=result.selected, skipped=design.skipped
        )
        with output_folder(job.out, inputs=job.files) as folder:
            for name in TABLES:
                write_csv(getattr(result, name), folder / f"{name}.csv")
            result.report.write(folder / "report.html")
            write_json(record, folder / "run.json")
    return result


def _with_papers_grid(settings: CompareSettings) -> CompareSettings:
    paper = tomllib.loads(files("longcast").joinpath("compare.toml").read_text(encoding="utf-8"))
    return replace(
        settings,
        lag=settings.lag or tuple(paper["lag"]),
        covariate_sets=settings.covariate_sets or paper["covariate_sets"],
    )
