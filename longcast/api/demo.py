"""`longcast.demo`: a simulated health system of today, from its tables and its wearers to the report."""

from datetime import date
from pathlib import Path

import pandas as pd

from longcast._core.caller import option
from longcast._core.delay import write_delay
from longcast._core.errors import InputError
from longcast.api.forecast import forecast
from longcast.api.forecast_result import ForecastResult
from longcast.api.risk import risk_predict, risk_train
from longcast.api.signature import takes
from longcast.api.simulate import MARK, simulate
from longcast.options.common import TableInput
from longcast.options.forecast import DemoOptions
from longcast.output.folder import output_folder, write_csv
from longcast.simulation.wearers import split_by_infection

INFECTIONS, CLINICS, WEARERS = 90_000, 6, 400
TRAINED_ON = 0.4  # the earliest of the wearers


@takes(DemoOptions)
def demo(options: DemoOptions) -> ForecastResult:
    """Simulate six clinics whose data end last month, score their wearers, forecast and plan.

    `out` gets what `forecast` writes, beside its inputs: counts.csv, capacity.csv, regions.csv, delay.json and
    risk.csv.
    """
    out, seed, announce = options.out, options.seed, options.announce or (lambda step: None)
    if out is not None:
        _check_folder(Path(out))
    announce(f"Simulating {CLINICS} clinics, their admissions and wastewater, and {WEARERS:,} wearers")
    world = simulate(
        today=True, people=INFECTIONS, locations=CLINICS, wearers=WEARERS, tested=0, followed=0, seed=seed
    )
    announce("Training on the earlier wearers, and scoring the later ones")
    study = world.studies["study"]
    earlier, later = split_by_infection(study, study["participants"]["infection_date"].quantile(TRAINED_ON))
    risk = risk_predict(later, model=risk_train(earlier, seed=seed, jobs=1), jobs=1).risk
    announce("Forecasting")
    tables: dict[str, pd.DataFrame] = {**world.system, "risk": risk}
    inputs: dict[str, TableInput] = dict(tables)
    if out is not None:
        with output_folder(out) as folder:
            (folder / MARK).write_text(
                "`longcast demo` simulated these tables. They describe no real person.\n"
            )
            for name, table in tables.items():
                write_csv(table, folder / f"{name}.csv")
            (folder / "risk.csv").chmod(0o600)
            write_delay(world.delay, folder / "delay.json")
        inputs = {name: Path(out, f"{name}.csv") for name in tables}
    return forecast(
        inputs["counts"],
        driver=["admissions", "wastewater"],
        risk=inputs["risk"],
        delay=world.delay if out is None else Path(out, "delay.json"),
        hierarchy=inputs["regions"],
        capacity=inputs["capacity"],
        fiscal_year_start="October" if 4 <= date.today().month <= 9 else "April",  # so that one ends in time
        longest_wait=4,
        demand_change=1.3,
        worst_winter=True,
        more_slots=40,
        organisation="A simulated health system",
        slides=True,
        seed=seed,
        out=out,
    )


def _check_folder(out: Path) -> None:
    """Keep simulated results from replacing real ones, which Longcast also wrote."""
    if not (out / MARK).exists() and any(any(out.glob(kind)) for kind in ("*.csv", "*.json", "*.html")):
        raise InputError(f"{out} holds results that no demo wrote. Choose another {option('out')}.")
