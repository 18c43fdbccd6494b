"""The report of `backtest` and `score`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from longcast._core.calendar import day_label
from longcast._core.counts import ALL
from longcast._core.errors import InputError, known_name, listing
from longcast._core.notices import Notices
from longcast._forecasting.evaluation.scoring import Scored
from longcast._forecasting.forecast import TARGETS, Failure
from longcast.reports.backtest.board import Board
from longcast.reports.backtest.charts import best_covered, calibration_chart, horizons_chart, series_columns
from longcast.reports.backtest.headline import headline
from longcast.reports.charts import Chart
from longcast.reports.formatting import SIMULATED, counted, whole
from longcast.reports.page import Block, Bullets, Folded, Report, Section, Table

MAX_TARGETS = 6
MAX_CHARTED_MODELS = 3
MAX_REASONS = 10

TERMS = (
    "An origin is the point in the past from which a forecast was made.",
    "WIS, the weighted interval score, adds penalties for being too high, for being too low and for the width "
    "of the ranges. It is in the units of the counts, so large locations and busy periods weigh most.",
    "Relative WIS compares each pair of models on the forecasts that both made, so a model gains nothing by "
    "skipping hard ones. “Places alike” is its geometric mean over locations.",
    "The models that lead or are “within noise” form a 95% model confidence set: these origins can't tell them "
    "from the best, allowing for how many were compared. The 95% range is that of one model against the baseline.",
    "“Held” is how often the outcome fell inside that range. Bias runs from −1 (always too low) to 1.",
    "APE is the median's miss as a percentage of the outcome, and MAPE is its mean. The error of the sum sets "
    "all the medians, added up, against all the outcomes.",
)


@dataclass(frozen=True, kw_only=True)
class ScoreReport:
    title: str
    score: Callable[[], Scored]  # called on first use, since a large backtest is slow to score
    baseline: str | None
    scale: str
    notices: Notices
    noun: str = ""
    unit: str | None = None  # what horizons count
    failures: Sequence[Failure] = ()
    is_simulated: bool = False

    @cached_property
    def scored(self) -> Scored:
        return self.score()

    @cached_property
    def summed(self) -> Scored:
        return self.scored.where(self.scored.is_sum)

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
        return [Board(title, rows, self.baseline) for title, rows in self._targets(self.scored.parts)]

    @cached_property
    def summed_boards(self) -> list[Board]:
        targets = self._targets(self.summed)
        return [Board(f"{title}, all locations together", rows, self.baseline) for title, rows in targets]

    @cached_property
    def headline(self) -> str:
        return headline([*self.boards, *self.summed_boards])

    def report(self) -> Report:
        first = self.boards[0]
        sections = [
            *(
                Section(
                    board.title, [board.table(), Folded("More scores", [board.details(), board.pairwise()])]
                )
                for board in self.boards
            ),
            *(Section(board.title, [board.table()]) for board in self.summed_boards),
            self._over_outcomes(first),
            self._calibration(first),
            *self._splits(first),
            self._failures(),
            Section("Notes", [Bullets(notes)] if (notes := self._notes()) else []),
            Section("How to read this", [Bullets(TERMS)]),
        ]
        title = f"{self.title}: {self.noun}" if self.noun else self.title
        shown = [section for section in sections if section.blocks]
        banners = [*([SIMULATED] if self.is_simulated else []), *self.notices.banners]
        return Report(title, self.headline, shown, self._standfirst(first), banners)

    def _about(self, board: Board) -> str:
        """Which target a section is about, where a hub has several."""
        own = set(self.scored.keys["target"].unique()) <= set(TARGETS)
        return "" if own or len(self.boards) == 1 else f" ({board.title})"

    def _standfirst(self, board: Board) -> str:
        keys = board.scored.keys
        parts = [counted(len(board.scores), "model")]
        if "location" in keys and (places := keys["location"].nunique()) > 1:
            parts.append(counted(places, "location"))
        if "reference_date" in keys and len(days := keys["reference_date"].dropna()):
            span = " to ".join(dict.fromkeys(map(day_label, (days.min(), days.max()))))
            parts.append(f"{counted(days.nunique(), 'origin')} ({span})")
        scale = " of log(1 + value)" if self.scale == "log" else ""
        return f"{listing(parts)}. Error is the weighted interval score (WIS){scale}."

    @property
    def _charted(self) -> Scored | None:
        """The first target, if its forecasts have dates and horizons."""
        scored = self.scored.where(self.scored.keys["target"] == self.boards[0].scored.keys["target"][0])
        return (
            scored
            if scored.keys.reindex(columns=["horizon", "target_end_date"]).notna().all(axis=None)
            else None
        )

    def _over_outcomes(self, board: Board) -> Section:
        models = board.challengers[:MAX_CHARTED_MODELS] if self._charted else []
        charts: list[Block] = [self.chart(None, model) for model in models]
        if len(charts) > 1:
            charts = [charts[0], Folded(f"The same for {listing(models[1:])}", charts[1:])]
        return Section("Forecasts and what happened", charts)

    def chart(self, location: str | None, model: str | None) -> Chart:
        """Draw a model's forecasts of one location over the outcomes."""
        board, scored = self.boards[0], self._charted
        if scored is None:
            raise InputError("These forecasts can't be drawn. Give each a horizon and a target_end_date.")
        model = known_name("model", model or board.challengers[0], board.made)
        if location is not None:
            places = scored.keys.get("location", pd.Series(ALL, scored.keys.index))
            made = places[(scored.keys["model_id"] == model) & scored.each["wis"].notna()]
            scored = scored.where(places == known_name("location", location, list(made.unique())))
        series = best_covered(scored, model)
        key = series.keys.iloc[0]
        where = ", ".join(map(str, key[series_columns(series)].dropna()))
        if where == ALL:
            where = "all locations together" if self.scored.is_sum.any() else ""
        noun = self.noun or ("counts" if key["target"] in TARGETS else board.title)
        rival = None if model == board.reference else board.reference
        return horizons_chart(series, model, rival, f"{noun} in {where}" if where else noun, self.unit or "")

    def _calibration(self, board: Board) -> Section:
        chart = calibration_chart(board.scored, board.made)
        return Section(f"Did the ranges hold?{self._about(board)}", [chart] if chart else [])

    def _splits(self, board: Board) -> Iterator[Section]:
        for column in ("horizon", "location"):
            if column in board.scored.keys and board.scored.keys[column].nunique() > 1:
                yield Section(f"By {column}{self._about(board)}", [board.split(column, column.capitalize())])

    def _failures(self) -> Section:
        reasons = Counter((failure.model_id, failure.reason) for failure in self.failures)
        rows = [[*cause, whole(count)] for cause, count in reasons.most_common(MAX_REASONS)]
        caption = "A run is one model at one origin in one location. failures.csv lists them all."
        return Section(
            "Failures",
            [Table(["Model", "Reason", "Runs"], rows, caption, labels=2, order="Commonest first")]
            if rows
            else [],
        )

    def _notes(self) -> list[str]:
        hidden = self.scored.keys["target"].nunique() - MAX_TARGETS
        return [
            *self.notices.notes,
            *([f"scores.csv has {counted(hidden, 'more target')}."] if hidden > 0 else []),
        ]
