"""`forecast`, beside statsforecast's AutoETS on the same counts, for each kind of input."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import KINDS, LOCATIONS, read_for_statsforecast
from benchmarks.timing import Case, Size


def forecast(path: Path, **options: object) -> object:
    import longcast

    return longcast.forecast(path, **options).table


def auto_ets(path: Path, frequency: str) -> object:
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    return StatsForecast([AutoETS()], frequency, n_jobs=-1).forecast(
        6, read_for_statsforecast(path), level=[50, 90]
    )


def cases(folder: Path, size: Size) -> Iterator[Case]:
    if size == "small":
        yield Case("--help", "", ["--help"])
    for kind in KINDS:
        path = kind.write(folder, LOCATIONS[size])
        yield Case(
            "forecast",
            f"{LOCATIONS[size]:,} × {kind.words}",
            ["forecast", path, *kind.flags, "--out", folder / path.stem],
            partial(forecast, path, **kind.options),
            partial(auto_ets, path, kind.frequency),
            "AutoETS",
        )
