"""The whole chain on simulated people: records, counts, risks, forecast."""

from pathlib import Path

from longcast._core.caller import option
from longcast._core.delay import write_delay
from longcast._core.errors import InputError
from longcast.api.cohort import cohort
from longcast.api.forecast import forecast
from longcast.api.forecast_result import ForecastResult
from longcast.api.risk import risk_predict, risk_train
from longcast.api.signature import takes
from longcast.api.simulate import MARK, simulate
from longcast.options.forecast import DemoOptions
from longcast.output.folder import output_folder, write_csv
from longcast.simulation.wearers import split_by_infection

INFECTIONS, WEARERS = 464_356, 1_800
TRAINED_BEFORE = "2021-01-01"


@takes(DemoOptions)
def demo(options: DemoOptions) -> ForecastResult:
    """Simulate 464,356 infections over 36 months, count the cases, score the wearers and forecast.

    `out` gets what `forecast` writes, beside its inputs counts.csv, delay.json and risk.csv.
    """
    out, seed, announce = options.out, options.seed, options.announce or (lambda step: None)
    if out is not None:
        _check_folder(Path(out))
    announce(f"Simulating the health records of {INFECTIONS:,} infections, and {WEARERS:,} wearers")
    world = simulate(people=INFECTIONS, wearers=WEARERS, tested=0, followed=0, seed=seed)
    announce("Counting Long COVID cases by month")
    counted = cohort({**world.records, "people": world.records["people"].drop(columns="location")})
    announce("Training on the wearers of 2020, and scoring the later ones")
    earlier, later = split_by_infection(world.studies["study"], TRAINED_BEFORE)
    risk = risk_predict(later, model=risk_train(earlier, seed=seed, jobs=1), jobs=1).risk
    announce("Forecasting")
    if out is None:
        return forecast(counted.counts, risk=risk, delay=counted.delay, simulated=True, seed=seed)
    with output_folder(out) as folder:
        (folder / MARK).write_text("`longcast demo` simulated these tables. They describe no real person.\n")
        write_csv(counted.counts, folder / "counts.csv")
        write_csv(risk, folder / "risk.csv")
        (folder / "risk.csv").chmod(0o600)
        assert counted.delay, "this many cases always give a delay"
        write_delay(counted.delay, folder / "delay.json")
    counts, risks, delay = (Path(out, name) for name in ("counts.csv", "risk.csv", "delay.json"))
    return forecast(counts, risk=risks, delay=delay, simulated=True, seed=seed, out=out)


def _check_folder(out: Path) -> None:
    """Simulated files have the names of real ones, and must never replace them."""
    if not (out / MARK).exists() and any(any(out.glob(kind)) for kind in ("*.csv", "*.json", "*.html")):
        raise InputError(f"{out} holds results that no demo wrote. Choose another {option('out')}.")
