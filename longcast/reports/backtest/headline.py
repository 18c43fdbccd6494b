"""One sentence on who leads, which claims no more than every ranking bears out."""

from collections.abc import Sequence

import numpy as np

from longcast._core.errors import listing
from longcast._forecasting.evaluation.significance import BEHIND, UNDECIDED
from longcast.reports.backtest.board import Board
from longcast.reports.formatting import percent


def headline(boards: Sequence[Board]) -> str:
    ranked, first = [board for board in boards if board.leader], boards[0]
    if not ranked and len(first.made) > 1:
        return "The models share no forecast, so they can't be ranked."
    if not ranked:
        held = first.scores["coverage_90"].iloc[0]
        ranges = "" if np.isnan(held) else f" Its 90% ranges held {percent(held, 0)} of the outcomes."
        return f"Only {first.made[0]} was scored.{ranges}"
    leaders = dict.fromkeys(board.leader for board in ranked)
    if len(leaders) > 1:
        wins = (f"{model} leads {sum(board.leader == model for board in ranked)}" for model in leaders)
        return f"No model leads {_all(ranked)}: {listing(wins, 4)}. {_clear_leads(ranked)}"

    # A leader is set against the baseline, and a baseline that leads against the next best.
    first = ranked[0]
    leader, reference = first.made[0], first.reference
    model, rival = (first.made[1], leader) if leader == reference else (leader, reference or first.made[1])
    ranked = [board for board in ranked if {model, rival} <= set(board.made)]
    ratios = [_ratio(board, model, rival) for board in ranked]
    where = f" in {_all(ranked)}" if len(ranked) > 1 else ""
    if not np.isfinite(ratios).all():
        return f"{leader} leads{where}."
    if np.allclose(ratios, 1, atol=0.005):
        return f"{model} did as well as {rival}{where}, and no better."
    gaps = " to ".join(dict.fromkeys(percent(pick(np.abs(np.subtract(ratios, 1))), 0) for pick in (min, max)))
    standings = [board.scores["standing"][rival if model == leader else model] for board in ranked]
    side = "less" if model == leader else "more"
    return f"{model} had {gaps} {side} error than {rival}{where}, {_verdict(standings)}."


def _all(boards: Sequence[Board]) -> str:
    return "both rankings" if len(boards) == 2 else f"all {len(boards)} rankings"


def _ratio(board: Board, model: str, rival: str) -> float:
    # Beside a model that was never wrong, the others have no relative skill.
    figures = board.scores["relative_skill" if board.scores["wis"].min() > 0 else "wis"]
    return float(figures[model] / figures[rival]) if figures[rival] else np.nan


def _verdict(standings: Sequence[str]) -> str:
    clear = standings.count(BEHIND)
    if clear == len(standings):
        return "more than noise would explain"
    if clear:
        return f"but that is more than noise in only {clear} of them"
    if set(standings) == {UNDECIDED}:
        return "but there are too few origins to rule out chance"
    return "which is within noise"


def _clear_leads(boards: Sequence[Board]) -> str:
    clear = [
        f"{board.leader}'s in “{board.title}”"
        for board in boards
        if (board.scores["standing"][board.made[1:]] == BEHIND).all()
    ]
    return f"Beyond noise: {listing(clear, 4)}." if clear else "No lead is beyond noise."
