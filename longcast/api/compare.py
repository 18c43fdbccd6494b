"""`longcast.compare`: the forecasting paper's comparison, on your counts."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from longcast._core.errors import InputError, listing
from longcast._core.options import as_tuple
from longcast._forecasting.evaluation.comparison import run_comparison
from longcast._forecasting.evaluation.comparison_design import BASELINES, design_comparison
from longcast._forecasting.tables import failure_table
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.options.evaluation import CompareOptions
from longcast.output.folder import write_json
from longcast.output.run_record import run_record
from longcast.pipeline.choose_models import models_from
from longcast.pipeline.load import mark_simulated, read_task
from longcast.reports.compare.report import ComparisonReport
from longcast.reports.page import Report, Section


@dataclass(kw_only=True, eq=False, repr=False)
class CompareResult(Result):
    table_names = ("fit", "scores", "horizons", "totals", "failures")

    fit: pd.DataFrame  # by model and location, on the training periods
    scores: pd.DataFrame  # by model and target, over the rolling origins
    horizons: pd.DataFrame  # the same by horizon
    totals: pd.DataFrame  # by model and location, of the whole held-out stretch
    failures: pd.DataFrame
    selected: Sequence[str]  # the variants with the best training fit, best first
    skipped: Mapping[str, str]  # covariate sets and baselines, each with its reason
    findings: ComparisonReport
    record: Callable[[], dict[str, Any]]  # run.json, which hashes the inputs

    def make_report(self) -> Report:
        return self.findings.report()

    def summary(self) -> Sequence[Section]:
        skipped = f"Skipped {listing(self.skipped, 12)}. The report says which columns they need."
        return [
            Section(self.findings.headline, [self.findings.summary(), *([skipped] if self.skipped else [])])
        ]

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        write_json(self.record(), folder / "run.json")

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """Every forecast, as a hubverse table. It is large, so it is built on first use."""
        return self.findings.comparison.backtest.forecasts.table()


@takes(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Fit every covariate set at every lag, hold out the last `horizon` periods, and score the forecasts.

    `model` also takes your own `longcast.Model`. With `out`, it writes report.html, run.json and each table of
    the result as CSV.
    """
    options = _with_papers_grid(options)
    added = models_from([*as_tuple(options.model), *options.variants], options.variants)
    columns = [column for listed in options.covariate_sets.values() for column in listed]
    task = read_task(options, [*added, *BASELINES], columns)
    options = mark_simulated(options, task)
    design = design_comparison(task.archive, options.covariate_sets, options.lag, added)
    comparison = run_comparison(task, design, options.workers, options.progress)
    run = comparison.backtest
    if not run.scored.each["wis"].notna().any():
        raise InputError(f"No model could forecast these counts: {run.failures[0].reason}. Check the table.")
    findings = ComparisonReport(comparison, task.counts(), options)
    models = [*design.singles, *(variant.ensemble for variant in design.variants)]
    more = {"selected": findings.selected, "skipped": design.skipped}
    result = CompareResult(
        fit=findings.fit,
        scores=run.scored.table(),
        horizons=findings.horizons,
        totals=findings.totals,
        failures=failure_table(run.failures),
        selected=findings.selected,
        skipped=design.skipped,
        findings=findings,
        record=partial(run_record, "compare", options, models, findings.notices.notes, **more),
        notices=findings.notices,
        inputs=options.files,
    )
    if options.out:
        result.write(options.out)
    return result


def _with_papers_grid(options: CompareOptions) -> CompareOptions:
    paper = tomllib.loads(files("longcast.options").joinpath("compare.toml").read_text(encoding="utf-8"))
    return replace(
        options,
        lag=options.lag or tuple(paper["lag"]),
        covariate_sets=options.covariate_sets or paper["covariate_sets"],
    )
