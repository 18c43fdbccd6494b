"""The planner's options and a hub submission, beside the plain forecast of the same counts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Case, Size

SHAPES = {"small": (4, 25), "usual": (300, 60), "tenfold": (3000, 60)}
SITES_PER_REGION = 20


def forecast(path: Path, **options: object) -> object:
    import longcast

    return longcast.forecast(path, **options).table


def cases(folder: Path, size: Size) -> Iterator[Case]:
    from longcast.simulation.counts import simulate_counts

    locations, months = SHAPES[size]
    path, counts = folder / "counts.csv", simulate_counts(locations, months, monthly_cases=800, seed=7002)
    counts.to_csv(path, index=False)
    sites = counts[["location"]].drop_duplicates(ignore_index=True)
    tables = {
        "hierarchy": sites.assign(region=sites.index // SITES_PER_REGION, nation="Nation"),
        "capacity": sites.assign(slots=200, waiting=50),
        "caseload": sites.assign(affected=2000),
    }
    files = {name: folder / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.to_csv(files[name], index=False)
    choices: dict[str, dict[str, object]] = {
        "regions, capacity and caseload": {**files, "recovery_months": 9, "visit_rate": 0.5},
        "a replayed wave": {"wave": "last-winter"},
        "a change in demand": {"demand_change": 1.3},
        "hub": {"hub": folder / "hub"},
    }
    for name, options in choices.items():
        flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
        yield Case(
            f"forecast with {name}",
            f"{locations:,} × {months} months",
            ["forecast", path, "--out", folder / "out", *flags],
            partial(forecast, path, **options),
            partial(forecast, path),
            "plain forecast",
        )
