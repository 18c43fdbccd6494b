import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from longcast._core.caller import Caller, called_by

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def flags_in_messages():
    """Have messages spell options as flags. test_options.py covers keywords and keys."""
    with called_by(Caller(on_command_line=True)):
        yield


@pytest.fixture(scope="session")
def reference():
    """The folder of outside data, which holds bench/ and data/."""
    folder = os.environ.get("LONGCAST_REFERENCE_DATA")
    if not folder:
        pytest.skip("LONGCAST_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command line in this process, which spares each test the imports."""
    from longcast.cli.app import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["longcast", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def process():
    """Start a command line as a real process."""

    def start(*arguments, **options):
        command = [sys.executable, "-m", "longcast", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    return start
