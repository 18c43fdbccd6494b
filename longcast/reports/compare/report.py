"""The report of `compare`: the forecasting paper's tables and figures, on the user's counts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from longcast._core.calendar import period_label, span_label
from longcast._core.counts import ALL, Counts
from longcast._core.errors import listing
from longcast._core.notices import Notices
from longcast._forecasting.evaluation.comparison import SELECTED, Comparison, fit_table, totals_table
from longcast._forecasting.evaluation.comparison_design import IN_THE_PAPER, OVERALL
from longcast._forecasting.evaluation.scoring import Scored
from longcast.options.evaluation import CompareOptions
from longcast.reports.compare import charts, tables
from longcast.reports.formatting import SIMULATED, counted, percent, whole
from longcast.reports.page import Block, Bullets, Folded, Report, Section, Table

MAX_REASONS = 10

TERMS = (
    "A variant is a covariate set at a lag. It is the mean of three models, each on log counts: ARIMA, a neural "
    f"net and a VAR. {OVERALL} is the mean of all the variants.",
    "WIS, the weighted interval score, adds penalties for being too high, for being too low and for the width of "
    "the ranges. Lower is better. Relative WIS is scaled to flat, which repeats the last count.",
    "APE is the median forecast's miss as a percentage of the outcome; outcomes of zero are left out. What Bova "
    "et al. call MAPE is the median APE, and they divide a total's error by the forecast, not by the outcome.",
    "Covariates after an origin are forecast, never read from the held-out data.",
)


def _models_by_text(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    models = defaultdict(list)
    for model, text in dict.fromkeys(pairs):
        models[text].append(model)
    return {text: listing(names, 3) for text, names in models.items()}


@dataclass(frozen=True)
class ComparisonReport:
    comparison: Comparison
    counts: Counts  # as last reported
    options: CompareOptions

    @cached_property
    def fit(self) -> pd.DataFrame:
        return fit_table(self.comparison)

    @cached_property
    def totals(self) -> pd.DataFrame:
        return totals_table(self.comparison)

    @cached_property
    def horizons(self) -> pd.DataFrame:
        return self.comparison.backtest.scored.table(["horizon"])

    @cached_property
    def selected(self) -> list[str]:
        return list(self.fit[self.fit["selected"]].sort_values("rank")["model_id"].unique())

    @cached_property
    def notices(self) -> Notices:
        """Each assumption and each reason for a failure once, after the models that it concerns."""
        run = self.comparison.backtest
        notices = Notices([*self.comparison.design.notices, *run.notices])
        notices.note(*(f"{models}: {text}" for text, models in _models_by_text(run.assumptions).items()))
        failed = _models_by_text((one.model_id, one.reason.rstrip(".")) for one in run.own_failures)
        for reason, models in list(failed.items())[:MAX_REASONS]:
            notices.problem(f"{models} failed at some or all origins: {reason}.")
        if len(failed) > MAX_REASONS:
            notices.problem("failures.csv has more reasons.")
        return notices

    @cached_property
    def _rolling(self) -> Scored:
        scored = self.comparison.backtest.scored
        return scored.where(scored.keys["target"] == "incident")

    @cached_property
    def _scores(self) -> pd.DataFrame:
        """Of single periods, by model and best first."""
        return self._rolling.table().set_index("model_id").sort_values("relative_skill", kind="stable")

    @cached_property
    def _place(self) -> str:
        """The location of the totals: the sum, unless some location leaves it unknown; then the largest."""
        known = self.totals.dropna(subset="median")
        known = known if len(known) else self._rolling.joined()
        return str(known["location"][known["observed"].idxmax()])

    @cached_property
    def _totals(self) -> pd.DataFrame:
        return self.totals[self.totals["location"] == self._place].set_index("model_id")

    @cached_property
    def _shown(self) -> list[str]:
        """The models that were fixed before the held-out periods were seen, best first."""
        fixed = {
            *self.selected,
            *IN_THE_PAPER,
            OVERALL,
            *(model.name for model in self.comparison.design.singles),
        }
        return [name for name in self._scores.index if name in fixed]

    @property
    def _held_out(self) -> str:
        origins = self.comparison.backtest.origins
        return span_label(origins[0] + 1, origins[-1] + 1)

    @property
    def _where(self) -> str:
        if len(self.counts.locations) == 1:
            return ""
        return " in all locations together" if self._place == ALL else f" in {self._place}"

    @property
    def headline(self) -> str:
        best = f"{self._shown[0]} had the least error {self.options.period} by {self.options.period}"
        if not self.selected:
            return f"No covariate set could be fitted. Of the other models, {best}."
        first = self.selected[0]
        error = self._totals["percent_error"].get(first, np.nan) / 100
        if np.isnan(error):
            return f"{first} fitted the past best. Among the models chosen beforehand, {best}."
        miss = (
            f"{percent(abs(error), 0)} too {'high' if error > 0 else 'low'}"
            if abs(error) >= 0.005
            else "within 1%"
        )
        return f"{first} fitted the past best. Its forecast of the total{self._where} {self._held_out} was {miss}."

    def summary(self) -> Table:
        return tables.summary(self._scores.loc[self._shown], self._totals, self.selected)

    def report(self) -> Report:
        design, run = self.comparison.design, self.comparison.backtest
        skipped = [f"{name}: {reason}." for name, reason in design.skipped.items()]
        sections = [
            self._results(),
            self._rolling_section(),
            self._total_section(),
            self._fit_section(),
            self._data_section(),
            Section("Skipped", [Bullets(skipped)] if skipped else []),
            Section("Notes", [Bullets(self.notices.notes)] if self.notices.notes else []),
            Section("How to read this", [Bullets(TERMS)]),
        ]
        standfirst = (
            f"{counted(len(design.variants), 'variant')} and {counted(len(design.singles), 'other model')}, trained "
            f"through {period_label(run.origins[0])} and tested on the {counted(run.horizon, self.options.period)} "
            "after it, in the design of Bova et al."
        )
        banners = [
            *([SIMULATED] if self.options.simulated else []),
            *self.notices.banners,
        ]
        shown = [section for section in sections if section.blocks]
        return Report(f"Model comparison: {self.options.noun}", self.headline, shown, standfirst, banners)

    def _results(self) -> Section:
        caution = (
            f"One stretch of {counted(self.comparison.backtest.horizon, self.options.period)} can't separate "
            f"models that are close, and the best of {whole(len(self._scores))} on it is partly lucky. To tell skill "
            "from noise, run longcast backtest on the few that interest you."
        )
        everyone = tables.summary(self._scores, self._totals, self.selected)
        has_more = len(self._scores) > len(self._shown)
        more = [Folded(f"All {len(self._scores):,} models", [everyone])] if has_more else []
        return Section(f"The test {self._held_out}", [self.summary(), caution, *more])

    def _rolling_section(self) -> Section:
        unit = self.options.period
        rows = self.horizons[self.horizons["target"] == "incident"]
        made = [name for name in self._shown if self._scores["n"][name]]
        blocks: list[Block] = [
            f"Every {unit}, each model was fitted again and forecast the held-out {unit}s that remained.",
            *(
                tables.by_horizon(rows, self._scores.loc[made], score, unit)
                for score in ("median_ape", "wis")
            ),
        ]
        series = self._rolling.where(self._rolling.keys["location"] == self._place)
        if len(series):
            blocks.append(charts.by_horizon(series, self._charted(made), unit, self._where))
        return Section("By horizon", blocks)

    def _charted(self, ranked: Sequence[str]) -> list[str]:
        """Return the variant that training chose, and then the best of the rest."""
        first = self.selected[:1]
        return [*first, *(name for name in ranked if name not in self.selected)][: charts.MAX_MODELS]

    def _total_section(self) -> Section:
        title = f"The total{self._where} {self._held_out}"
        if not self.comparison.training.kind.is_count:
            return Section(title, [])
        if self._totals.empty:
            return Section(
                title, ["The total is unknown, because a held-out count is missing or suppressed."]
            )
        return Section(title, [tables.totals(self._totals.loc[self._shown], self.options.noun)])

    def _fit_section(self) -> Section:
        if not self.selected:
            return Section("", [])
        text = (
            f"The {SELECTED} variants with the lowest median APE on the training periods are selected. A close fit "
            "to the past need not forecast well, which is what the held-out periods test."
        )
        chart = charts.training_fit(self.comparison, self.selected, self.options.noun)
        return Section(
            "Fit to the training periods", [text, tables.fit(self.fit), chart, *tables.baselines(self.fit)]
        )

    def _data_section(self) -> Section:
        origins = self.comparison.backtest.origins
        mix = tables.case_mix(self.counts, origins[0], origins[-1] + 1)
        chart = charts.series(self.counts, self.options.target, origins[0], origins[-1] + 1)
        return Section("The data", [chart, *([Folded("Who the cases were", [mix])] if mix.rows else [])])
