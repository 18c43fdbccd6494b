"""The report of `backtest` and `score`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longcast._core.calendar import day_label
from longcast._core.counts import ALL
from longcast._core.errors import listing
from longcast._core.notices import Notices
from longcast._core.options import DEFAULT_SEED
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.evaluation.significance import beyond_noise
from longcast._forecasting.forecast import TARGETS, Failure
from longcast.reports.backtest.board import Board
from longcast.reports.backtest.charts import best_covered, calibration_chart, horizons_chart, series_columns
from longcast.reports.formatting import SIMULATED, counted, percent, whole
from longcast.reports.page import Block, Bullets, Folded, Report, Section, Table

MAX_TARGETS = 6
MAX_CHARTED_MODELS = 3
MAX_REASONS = 10

TERMS = (
    "An origin is the point in the past from which a forecast was made.",
    "WIS, the weighted interval score, adds penalties for being too high, for being too low and for the width "
    "of the ranges. It is in the units of the counts, so large locations and busy periods weigh most.",
    "Relative WIS compares each pair of models on the forecasts that both made, so a model gains nothing by "
    "skipping hard ones. “Failed” counts the forecasts with a known outcome that it did not make.",
    "The 95% range and the standing come from resampling the origins in blocks. “Within noise” means that "
    "another stretch of time could well reverse the order.",
    "“Held” is how often the outcome fell inside that range. Bias runs from −1 (always too low) to 1.",
    "APE is the median's miss as a percentage of the outcome, and MAPE is its mean. The error of the sum sets "
    "all the medians, added up, against all the outcomes.",
)


@dataclass(frozen=True, kw_only=True)
class ScoreReport:
    title: str
    scored: Scored
    baseline: str | None
    notices: Notices
    noun: str = ""
    unit: str | None = None  # what horizons count
    failures: Sequence[Failure] = ()
    is_simulated: bool = False
    seed: int = DEFAULT_SEED

    def _targets(self, scored: Scored) -> Iterator[tuple[str, Scored]]:
        keys, unit = scored.keys, self.unit or "period"
        made = scored.each["wis"].notna()
        names = list(keys["target"][made].unique())
        own = set(names) <= set(TARGETS) and "horizon" in keys
        for name in sorted(names)[:MAX_TARGETS]:
            rows, title = keys["target"] == name, f"Single {unit}s" if own else name
            if own and name == "total":
                # Shorter totals are parts of the longest, which is the one that planners use.
                longest = keys["horizon"][rows & made].max()
                rows, title = rows & (keys["horizon"] == longest), f"Totals over {counted(longest, unit)}"
            yield title, scored.where(rows)

    @cached_property
    def boards(self) -> list[Board]:
        parts = self.scored.where(~self.scored.is_sum)
        return [Board(title, rows, self.baseline, self.seed) for title, rows in self._targets(parts)]

    def report(self) -> Report:
        first = self.boards[0]
        sections = [
            *(
                Section(board.title, [board.table(), Folded("More scores", [board.details()])])
                for board in self.boards
            ),
            self._over_outcomes(first),
            self._calibration(first),
            *self._splits(first),
            self._summed(),
            self._failures(),
            Section("Notes", [Bullets(notes)] if (notes := self._notes()) else []),
            Section("How to read this", [Bullets(TERMS)]),
        ]
        title = f"{self.title}: {self.noun}" if self.noun else self.title
        shown = [section for section in sections if section.blocks]
        banners = [SIMULATED] if self.is_simulated else []
        return Report(title, self._headline(first), shown, self._standfirst(first), banners)

    def _about(self, board: Board) -> str:
        """Which target a section is about, where a hub has several."""
        own = set(self.scored.keys["target"].unique()) <= set(TARGETS)
        return "" if own or len(self.boards) == 1 else f" ({board.title})"

    def _headline(self, board: Board) -> str:
        best, about = board.challengers[0], self._about(board)
        if (~board.scores["absent"]).sum() == 1:
            held = board.scores["coverage_90"][best]
            return f"Only {best} was scored{about}" + (
                "." if np.isnan(held) else f". Its 90% ranges held {percent(held, 0)} of the outcomes."
            )
        ratio = board.scores["relative_wis"][best]
        if not board.comparable:
            return f"The models share no forecast{about}, so they can't be ranked."
        if board.scale is None or np.isnan(ratio):
            runner_up = board.scores.index[1]
            return f"{board.leader} leads{about}. The next, {runner_up}: {board.standings[runner_up]}."
        if round(ratio, 2) == 1:
            return f"{best} did as well as {board.scale}{about}, and no better."
        gap = (
            f"{percent(abs(ratio - 1), 0)} {'less' if ratio < 1 else 'more'} error than {board.scale}{about}"
        )
        if np.isnan(factor := board.noise[best]):
            return f"{best} had {gap}, but there are too few origins to rule out chance."
        verdict = "more than noise would explain" if beyond_noise(ratio, factor) else "which is within noise"
        return f"{best} had {gap}, {verdict}."

    def _standfirst(self, board: Board) -> str:
        keys = board.scored.keys
        parts = [counted(len(board.scores), "model")]
        if "location" in keys and (places := keys["location"].nunique()) > 1:
            parts.append(counted(places, "location"))
        if "reference_date" in keys and len(days := keys["reference_date"].dropna()):
            span = " to ".join(dict.fromkeys(map(day_label, (days.min(), days.max()))))
            parts.append(f"{counted(days.nunique(), 'origin')} ({span})")
        return f"{listing(parts)}. Error is the weighted interval score (WIS)."

    def _over_outcomes(self, board: Board) -> Section:
        scored = self.scored.where(self.scored.keys["target"] == board.scored.keys["target"][0])
        dated = scored.keys.reindex(columns=["horizon", "target_end_date"]).notna().all(axis=None)
        models = board.challengers[:MAX_CHARTED_MODELS] if dated else []
        charts: list[Block] = [self._chart(board, best_covered(scored, model), model) for model in models]
        if len(charts) > 1:
            charts = [charts[0], Folded(f"The same for {listing(models[1:])}", charts[1:])]
        return Section("Forecasts and what happened", charts)

    def _chart(self, board: Board, series: Scored, model: str) -> Block:
        key = series.keys.iloc[0]
        where = ", ".join(map(str, key[series_columns(series)].dropna()))
        if where == ALL:
            where = "all locations together" if self.scored.is_sum.any() else ""
        noun = self.noun or ("counts" if key["target"] in TARGETS else board.title)
        rival = None if model == board.scale else board.scale
        return horizons_chart(series, model, rival, f"{noun} in {where}" if where else noun, self.unit or "")

    def _calibration(self, board: Board) -> Section:
        chart = calibration_chart(board.scored, list(board.scores.index[~board.scores["absent"]]))
        return Section(f"Did the ranges hold?{self._about(board)}", [chart] if chart else [])

    def _splits(self, board: Board) -> Iterator[Section]:
        for column in ("horizon", "location"):
            if column in board.scored.keys and board.scored.keys[column].nunique() > 1:
                yield Section(f"By {column}{self._about(board)}", [board.split(column, column.capitalize())])

    def _summed(self) -> Section:
        blocks: list[Block] = []
        if self.scored.is_sum.any():
            for title, rows in self._targets(self.scored.where(self.scored.is_sum)):
                blocks += [f"{title}:", Board(title, rows, self.baseline, self.seed).table()]
        return Section("The sum over locations", blocks)

    def _failures(self) -> Section:
        reasons = Counter((failure.model_id, failure.reason) for failure in self.failures)
        rows = [[*cause, whole(count)] for cause, count in reasons.most_common(MAX_REASONS)]
        caption = "A run is one model at one origin in one location. failures.csv lists them all."
        return Section(
            "Failures", [Table(["Model", "Reason", "Runs"], rows, caption, labels=2)] if rows else []
        )

    def _notes(self) -> list[str]:
        hidden = self.scored.keys["target"].nunique() - MAX_TARGETS
        return [
            *self.notices.notes,
            *([f"scores.csv has {counted(hidden, 'more target')}."] if hidden > 0 else []),
        ]
