"""The paper's comparison, beside its recipe in R on the same 126 histories a location."""

import os
import shutil
import subprocess
import tomllib
from functools import partial
from importlib.resources import files
from pathlib import Path

import pandas as pd

import longcast
from benchmarks.timing import Case, Size

PAPER = tomllib.loads(files("longcast.options").joinpath("compare.toml").read_text(encoding="utf-8"))
HELD_OUT = 6
LOCATIONS = {"small": 1, "usual": 1, "tenfold": 10}


def write_counts(folder: Path, size: Size) -> pd.DataFrame:
    """36 months. The small table has cases alone, and so one covariate set of the seven."""
    places = LOCATIONS[size]
    longcast.simulate(
        out=folder,
        people=30_000 * places,
        locations=places,
        routine_visits=1,
        wearers=0,
        tested=0,
        followed=0,
    )
    longcast.cohort(folder / "records", out=folder)
    counts = pd.read_csv(folder / "counts.csv")
    if size == "small":
        counts = counts[["date", "location", "covid_cases", "long_covid"]]
        counts.to_csv(folder / "counts.csv", index=False)
    return counts


def write_histories(counts: pd.DataFrame, sets: int, path: Path) -> int:
    """One per location, covariate set and origin. The recipe takes one covariate, so each set gets cases."""
    histories = [
        site.iloc[:-cut] for _, site in counts.groupby("location") for cut in range(1, HELD_OUT + 1)
    ] * sets
    table = pd.concat(history.assign(case=number) for number, history in enumerate(histories))
    table.rename(columns={"covid_cases": "x", "long_covid": "y"})[["case", "x", "y"]].to_csv(
        path, index=False
    )
    return len(histories)


def compare(counts: Path, out: Path) -> None:
    longcast.compare(counts, out=out)


def paper_in_r(script: Path, histories: Path) -> None:
    """The script takes one lag a run. Sourcing it three times loads R and its packages only once."""
    runs = (
        "given <- commandArgs(TRUE); for (lag in given[-(1:3)]) "
        "{commandArgs <- local({chosen <- lag; function(...) c(given[2:3], chosen)}); source(given[1])}"
    )
    arguments = [script, histories, histories.with_suffix(".out"), *PAPER["lag"]]
    subprocess.run(["Rscript", "-e", runs, *map(str, arguments)], check=True, capture_output=True)


def cases(folder: Path, size: Size) -> list[Case]:
    sets = 1 if size == "small" else len(PAPER["covariate_sets"])
    trios = write_histories(write_counts(folder, size), sets, folder / "histories.csv") * len(PAPER["lag"])
    script = Path(os.environ.get("LONGCAST_REFERENCE_DATA", "")) / "bench" / "paper.R"
    has_peer = script.is_file() and shutil.which("Rscript")
    counts, out = folder / "counts.csv", folder / "out"
    return [
        Case(
            "compare",
            f"{LOCATIONS[size]} × 36 months, {trios:,} fits of each model",
            ["compare", counts, "--out", out],
            partial(compare, counts, out),
            partial(paper_in_r, script, folder / "histories.csv") if has_peer else None,
            "the paper's recipe in R",
        )
    ]
