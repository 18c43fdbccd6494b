"""`longcast.compare`: the forecasting paper's comparison, on your counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from longcast._core.errors import listing
from longcast._core.options import as_tuple
from longcast._forecasting.evaluation.comparison import run_comparison
from longcast._forecasting.evaluation.comparison_design import BASELINES, design_comparison
from longcast.api.backtest import ReplayedResult
from longcast.api.signature import takes
from longcast.hubverse.outcomes import RecordedTarget
from longcast.options.evaluation import CompareOptions, covariate_grid
from longcast.output.run_record import run_record
from longcast.pipeline.choose_models import check_models, models_from
from longcast.pipeline.load import mark_simulated, read_task
from longcast.reports.compare.report import ComparisonReport
from longcast.reports.page import Report, Section


@dataclass(kw_only=True, eq=False, repr=False)
class CompareResult(ReplayedResult):
    table_names = ("fit", "scores", "horizons", "totals", "failures", "quantiles")

    fit: pd.DataFrame  # by model and location, on the training periods
    scores: pd.DataFrame  # by model and target, over the rolling origins
    horizons: pd.DataFrame  # the same by horizon
    totals: pd.DataFrame  # by model and location, of the whole held-out stretch
    selected: Sequence[str]  # the variants with the best training fit, best first
    skipped: Mapping[str, str]  # covariate sets and baselines, each with its reason
    findings: ComparisonReport

    @property
    def headline(self) -> str:
        return self.findings.headline

    def make_report(self) -> Report:
        return self.findings.report()

    def summary(self) -> Sequence[Section]:
        skipped = f"Skipped {listing(self.skipped, 12)}. The report says which columns they need."
        return [
            Section(self.findings.headline, [self.findings.summary(), *([skipped] if self.skipped else [])])
        ]


@takes(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Fit every covariate set at every lag, hold out the last `horizon` periods, and score the forecasts.

    `model` also takes your own `longcast.Model`. With `out`, it writes report.html, run.json and each table of
    the result as CSV.
    """
    sets, lags = covariate_grid(options)
    added = models_from([*as_tuple(options.model), *options.variants], options.variants)
    task = read_task(options, [*added, *BASELINES], [column for listed in sets.values() for column in listed])
    notices = check_models(added, options.variants, task)
    options = mark_simulated(options, task)
    design = design_comparison(task.archive, sets, lags, added)
    design.notices.extend(notices)
    comparison = run_comparison(task, design, options.workers, options.progress)
    run = comparison.backtest
    run.check_scored("Check the table.")
    findings = ComparisonReport(comparison, task.counts(), options)
    record = run_record(
        "compare",
        options,
        [*design.singles, *(variant.ensemble for variant in design.variants)],
        findings.notices.notes,
        task=task,
        resolved={"covariate_sets": sets, "lag": lags},
        selected=findings.selected,
        skipped=design.skipped,
    )
    result = CompareResult(
        fit=findings.fit,
        scores=run.scored.table(),
        horizons=findings.horizons,
        totals=findings.totals,
        selected=findings.selected,
        skipped=design.skipped,
        findings=findings,
        backtest=run,
        target=RecordedTarget(options.target, options.period, task.kind, "The comparison"),
        record=record,
        from_records=task.archive.from_records,
        notices=findings.notices,
        inputs=options.files,
    )
    if options.out:
        result.write(options.out)
    return result
