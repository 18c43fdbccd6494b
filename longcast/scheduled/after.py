"""The user's command that mails or uploads a report."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from longcast._core.errors import InputError, counted
from longcast.options.scheduled import ScheduleOptions
from longcast.options.validation import check_keys
from longcast.scheduled.stored import StoredRun

NAMES = ("report", "folder", "headline", "status")
SHOWN_BYTES = 600
_PLACEHOLDER = re.compile(r"(?<![$%])\{(\w+)\}")  # the shell's ${x} and curl's %{x} are left alone
_LOGIN = re.compile(r"(?<=://)[^/\s:]*:\S*@")


def check_placeholders(settings: ScheduleOptions, place: str) -> None:
    check_keys(_PLACEHOLDER.findall(" ".join(settings.after)), NAMES, f"{place}, the {{names}} in `after`")


def _program(settings: ScheduleOptions) -> str:
    """Its name alone, since the arguments may hold a password."""
    return _LOGIN.sub("", settings.after[0].partition(" ")[0])


def check_program(settings: ScheduleOptions, run_file: Path) -> None:
    program = settings.after[0]
    if not shutil.which(run_file.parent / program if os.sep in program else program):
        raise InputError(
            f"{run_file}: `after` starts with '{_program(settings)}', which is no program that can be run. "
            "Give its full path, and each argument as an item of its own."
        )


def deliver(run: StoredRun, settings: ScheduleOptions, run_file: Path) -> str | None:
    """Run it in the run file's folder, and say what went wrong, if anything."""
    status = "incomplete" if run.schedule.problems else "ok"
    facts = (run.folder / "report.html", run.folder, run.record["headline"], status)
    values = dict(zip(NAMES, map(str, facts), strict=True))
    command = [_PLACEHOLDER.sub(lambda name: values[name[1]], argument) for argument in settings.after]
    environment = os.environ | {f"LONGCAST_{name.upper()}": value for name, value in values.items()}
    try:
        failure = _failure_of(command, run_file.parent, environment, settings.after_timeout_seconds)
    except (OSError, ValueError) as error:
        failure = f"could not be started ({getattr(error, 'strerror', None) or error})"
    return failure and (
        f"The report is written, but the `after` command, {_program(settings)}, {failure}. "
        "The next run will try it again."
    )


def _failure_of(command: list[str], folder: Path, environment: dict[str, str], seconds: int) -> str | None:
    # A file, since a pipe would be held open by whatever the command leaves running.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            if child.wait(seconds) == 0:
                return None
        except subprocess.TimeoutExpired:
            return f"was stopped after {counted(seconds, 'second')} (see `after_timeout_seconds`)"
        finally:
            if child.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - 10 * SHOWN_BYTES))
        said = " ".join(_LOGIN.sub("", output.read().decode(errors="replace")).split())[-SHOWN_BYTES:]
    return f"failed with status {child.returncode}{f' ({said})' if said else ''}"
