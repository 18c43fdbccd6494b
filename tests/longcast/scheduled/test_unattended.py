"""Real processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

MISHAPS = Path(__file__).with_name("mishaps.py")


def test_two_runs_at_once_in_a_bare_environment_make_one_report_in_silence(site, process):
    site.configure('after = ["sh", "-c", "echo sent; echo $LONGCAST_FOLDER >> sent"]', 'model = "flat"')
    site.deliver(site.through("2020-06").query("location == 'Site 1'"))
    bare = {"env": {"PATH": os.defpath}, "cwd": "/", "stdin": subprocess.DEVNULL}
    both = [process("run", site.run_file, "--as-of", "2020-07-05", **bare) for _ in range(2)]

    assert [(*started.communicate(), started.returncode) for started in both] == [("", "", 0)] * 2
    assert site.names == ["2020-07-05"]
    assert (site.folder / "sent").read_text() == f"{site.latest}\n"
    assert "<svg" in site.page


def test_a_kill_or_a_full_disk_leaves_earlier_runs_whole_and_the_next_run_works(site):
    site.configure('model = "flat"', "keep_runs = 2", 'after = ["cp", "{report}", "sent.html"]')
    for day, month in [("2022-03-05", "2022-02"), ("2022-04-05", "2022-03")]:
        site.run(day, month)
    site.deliver("2022-04")
    done = subprocess.run([sys.executable, MISHAPS, site.folder], capture_output=True, text=True, check=True)
    trials = [json.loads(line) for line in done.stdout.splitlines()]

    assert [trial["status"] for trial in trials] == [-9] * 5 + [2] * 2
    assert done.stderr.count("File too large") == 2
    assert "Traceback" not in done.stderr
    assert {trial["latest"] for trial in trials} == {"2022-04-05", "2022-05-05"}
    assert [trial["damaged"] for trial in trials] == [[]] * len(trials)
    recovered = [0, "2022-05-05", ["2022-04-05", "2022-05-05", "latest"], True]
    assert [trial["next"] for trial in trials] == [recovered] * len(trials)
