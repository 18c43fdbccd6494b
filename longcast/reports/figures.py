"""The files that only some forecasts write, and clearing away those of an earlier one."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from longcast.reports.charts import MUTED, Chart
from longcast.reports.page import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAPTION_CHARACTERS = 125
OPTIONAL_FILES = ("forecast_*.csv", "figures/forecast_*.png")


def _captioned(chart: Chart, mark: str) -> Chart:
    """On a slide there is no report around it."""
    lines = textwrap.wrap(f"{chart.caption} {mark}", CAPTION_CHARACTERS)

    def draw(figure: Figure) -> None:
        chart.draw(figure)
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=8.5, color=MUTED)

    return replace(chart, draw=draw, height=chart.height + 0.1 + 0.15 * len(lines))


def write_figures(report: Report, folder: Path, simulated: bool) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    found = [(section, block) for section, block in report.blocks() if isinstance(block, Chart)]
    for number, (section, chart) in enumerate(found, start=1):
        words = re.findall(r"[a-z0-9]+", section.title.lower())[:8] or ["overview"]
        slide = _captioned(chart, "Simulated data." if simulated else "")
        slide.write_png(folder / "figures" / f"forecast_{number:02}_{'_'.join(words)}.png")


def optional_files(folder: Path) -> list[str]:
    found = (path for pattern in OPTIONAL_FILES for path in folder.glob(pattern) if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def earlier_files(out: Path) -> set[str]:
    """Only those that the last run.json lists, so that a user's own file is never among them."""
    try:
        return set(json.loads((out / "run.json").read_bytes())["optional_files"]) & set(optional_files(out))
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def remove(out: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    kept = {path.resolve() for path in inputs}
    for name in names:
        if (out / name).resolve() not in kept:
            (out / name).unlink(missing_ok=True)
