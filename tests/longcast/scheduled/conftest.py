import html
import json
import re

import pandas as pd
import pytest

from longcast.api.run import run
from longcast.simulation.counts import simulate_counts


class Site:
    """A planner's folder, with a run file and a simulated feed."""

    def __init__(self, folder):
        self.folder, self.run_file, self.runs = folder, folder / "run.toml", folder / "runs"
        self.truth = simulate_counts(2, seed=3).astype({"covid_cases": float, "long_covid": float})
        self.configure()

    def configure(self, *lines, counts='counts = ["counts.csv"]'):
        self.run_file.write_text("\n".join([counts, 'out = "runs"', *lines]))

    def through(self, month):
        return self.truth[self.truth["date"] <= month].copy()

    def deliver(self, counts):
        counts = self.through(counts) if isinstance(counts, str) else counts
        counts.to_csv(self.folder / "counts.csv", index=False)

    def run(self, day, counts=None, **options):
        if counts is not None:
            self.deliver(counts)
        return run(self.run_file, as_of=day, **options)

    @property
    def names(self):
        return sorted(path.name for path in self.runs.glob("2*"))

    @property
    def latest(self):
        return (self.runs / "latest").resolve()

    @property
    def record(self):
        return json.loads((self.latest / "run.json").read_text())

    @property
    def page(self):
        return html.unescape((self.latest / "report.html").read_text())

    @property
    def banners(self):
        return " ".join(re.findall(r'role="alert">(.*?)</p>', self.page))

    @property
    def bridge(self):
        """The rows that lead from the last headline to this one."""
        section = self.page.partition("That run, ")[2].partition("</table>")[0]
        rows = re.findall(r"([^<>]+)</t[dh]><td[^>]*>([^<]+)</td>", section)
        return {label: int(figure.replace(",", "").replace("−", "-")) for label, figure in rows}

    def table(self, name):
        return pd.read_csv(self.latest / name)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(autouse=True)
def quick_reports(monkeypatch):
    """Charts, the workbook and replayed origins take nine tenths of a run, and have their own tests."""
    monkeypatch.setattr("longcast.reports.charts.Chart.svg", lambda chart, narrow=False: "<svg></svg>")
    monkeypatch.setattr(
        "longcast.reports.charts.Chart.write_png", lambda chart, path: path.write_bytes(b"PNG")
    )
    monkeypatch.setattr("longcast.reports.workbook.write_workbook", lambda *arguments: None)
    monkeypatch.setattr("longcast.pipeline.run.PastCheck.track_record", None)
