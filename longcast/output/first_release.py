"""Recognise the folders of version 0.1, which kept no list of what it wrote."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

WRITING_SECONDS = 10  # a file that is this much newer than the rest was edited
HEAD_BYTES = 400

_TRIAGE = "report.html allocation.csv by_symptoms.csv features.csv left_out.csv metrics.csv"
_SEVERITY = "report.html metrics.csv saliency.csv"
# Each result: a file that only it wrote, some text at the start of that file, and the files that came with it.
_RESULTS = (
    (
        "ForecastResult",
        "run.json",
        '"command": "forecast"',
        ("report.html forecast.csv forecast.xlsx failures.csv quantiles.csv"),
    ),
    ("RunResult", "run.json", '"command": "run"', ""),
    (
        "BacktestResult",
        "run.json",
        '"command": "backtest"',
        ("report.html quantiles.csv scores.csv scores_all.csv failures.csv"),
    ),
    (
        "CompareResult",
        "run.json",
        '"command": "compare"',
        ("report.html fit.csv scores.csv horizons.csv totals.csv failures.csv"),
    ),
    ("ScoreResult", "scores_all.csv", "n,n_failed,n_zero,wis", "report.html scores.csv"),
    ("CohortResult", "rejected.csv", "file,row,reason", "report.html counts.csv exclusions.csv delay.json"),
    (None, "SIMULATED.md", "`longcast demo`", "counts.csv delay.json risk.csv"),
    (
        None,
        "devices.csv",
        "heart_rate_rows,step_rows",
        "daily.csv failures.csv heart_rate.parquet steps.parquet",
    ),
    (None, "model.json", '"kind": "risk"', "report.html model.npz metrics.csv left_out.csv"),
    (
        None,
        "trials.csv",
        "model,trial,roc_auc",
        (
            "report.html cohort.csv differences.csv features.csv importances.csv left_out.csv metrics.csv "
            "symptoms_by_phase.csv"
        ),
    ),
    (None, "risk.csv", "available_date,stage,mean_if_case", "report.html left_out.csv"),
    (None, "model.json", '"kind": "triage"', f"{_TRIAGE} model.npz"),
    (None, "windows.csv", "window_end,window_days", f"{_TRIAGE} changes.csv cohorts.csv"),
    (None, "ranking.csv", "rank,person_id,score,selected", "report.html left_out.csv"),
    (None, "metrics_by_seed.csv", "model,seed,mse", _SEVERITY),
    (None, "model.json", '"kind": "severity"', "model.npz xgboost.json backbone.safetensors"),
    (None, "unscored.csv", "person_id,reason", "severity.csv"),
)


def first_release_files(folder: Path) -> Iterator[tuple[str, str | None]]:
    """Yield each unedited file's relative path, and the kind of result that wrote it."""
    for writer, sign, text, companions in _RESULTS:
        with suppress(OSError, ValueError):
            with (folder / sign).open("rb") as file:
                if text.encode() not in file.read(HEAD_BYTES):
                    continue
            names = [sign, *companions.split(), *(_listed_in_record(folder) if sign == "run.json" else ())]
            yield from (
                (name, writer) for name in _no_newer(folder, names, folder / sign) if _is_ours(folder / name)
            )
    if (last := folder / "truth" / "delay.json").is_file():
        marked = [mark.parent for mark in folder.glob("*/SIMULATED.md")]
        names = [f"{inner.name}/{path.name}" for inner in marked for path in inner.iterdir()]
        yield from ((name, None) for name in _no_newer(folder, names, last))


def _listed_in_record(folder: Path) -> list[str]:
    record = json.loads((folder / "run.json").read_bytes())
    return [*record.get("optional_files", ()), *record.get("schedule", {}).get("files", ())]


def _no_newer(folder: Path, names: list[str], than: Path) -> list[str]:
    latest = than.stat().st_mtime + WRITING_SECONDS
    return [name for name in names if (folder / name).is_file() and (folder / name).stat().st_mtime <= latest]


def _is_ours(path: Path) -> bool:
    return path.suffix != ".html" or b"Made with Longcast" in path.read_bytes()
