"""Run a job once for each mishap, and print what each left. Forking spares every trial the imports."""

import filecmp
import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path

from longcast.api.run import run
from longcast.cli.app import main
from longcast.pipeline.run import PastCheck
from longcast.reports.charts import Chart

# Python's audit events, each with a part of its arguments: every step from the first file to the last.
KILL_POINTS = [
    ("open", "run/report.html"),
    ("os.rename", "2022-05-05"),
    ("os.rename", "latest"),
    ("subprocess.Popen", "sent.html"),
    ("os.remove", "counts.csv"),
]
LARGEST_FILES = [50, 8_000]  # bytes


def kill_at(wanted, part):
    def hook(event, arguments):
        if event == wanted and part in str(arguments):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def fill_disk_at(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def status_of_run(job, mishap=lambda: None):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    sys.argv = ["longcast", "run", str(job / "run.toml"), "--as-of", "2022-05-05"]
    try:
        mishap()
        main()
    except SystemExit as stopped:
        os._exit(stopped.code or 0)
    finally:
        traceback.print_exc()
        os._exit(1)


def is_whole(folder, original):
    names = ["run.json", *json.loads((folder / "run.json").read_text())["schedule"]["files"]]
    return all(
        filecmp.cmp(folder / name, (original if original.exists() else folder) / name, False)
        for name in names
    )


def trial(original, mishap):
    job = shutil.copytree(original, original.with_name(f"{original.name}-trial"), symlinks=True)
    runs = job / "runs"
    status, latest = status_of_run(job, mishap), (runs / "latest").resolve(strict=True).name
    damaged = [one.name for one in runs.glob("2*") if not is_whole(one, original / "runs" / one.name)]
    following = [
        status_of_run(job),
        (runs / "latest").resolve().name,
        sorted(path.name for path in runs.iterdir() if path.is_dir()),
        filecmp.cmp(job / "sent.html", runs / "latest" / "report.html", shallow=False),
    ]
    shutil.rmtree(job)
    return {"status": status, "latest": latest, "damaged": damaged, "next": following}


if __name__ == "__main__":
    Chart.svg, PastCheck.track_record = lambda chart, narrow=False: "<svg></svg>", None
    Chart.write_png = lambda chart, path: path.write_bytes(b"PNG")
    with tempfile.TemporaryDirectory() as scratch:  # for what a run imports late
        run(
            shutil.copytree(sys.argv[1], Path(scratch, "job"), symlinks=True) / "run.toml", as_of="2022-05-05"
        )
    kills = [partial(kill_at, *point) for point in KILL_POINTS]
    for mishap in [*kills, *(partial(fill_disk_at, size) for size in LARGEST_FILES)]:
        print(json.dumps(trial(Path(sys.argv[1]), mishap)), flush=True)
