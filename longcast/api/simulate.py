"""Records and studies with known truth, as the tables that the other commands read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.caller import option
from longcast._core.delay import Delay, published_delay, write_delay
from longcast._core.errors import InputError
from longcast._core.options import DEFAULT_SEED
from longcast._core.tables.dates import option_date, option_last_day
from longcast.output.folder import PathLike, output_folder, write_csv
from longcast.simulation.population import FIRST_DAY, LAST_DAY, WINDOW_DAYS, Population, simulate_population
from longcast.simulation.records import as_frame, diagnosis_batches, registers

TableFormat = Literal["parquet", "csv"]
Tables = Mapping[str, pd.DataFrame]

MARK = "SIMULATED.md"
ROW_GROUP = 1 << 18
USUAL_WEARERS = 300
MOST = {"--people": 20_000_000, "--tested": 200_000, "--followed": 200_000, "--routine-visits": 500}


@dataclass(frozen=True)
class Simulation:
    """`records` and each of `studies` map table names to DataFrames, as the other functions take them."""

    truth: pd.DataFrame = field(repr=False)  # one row an infection
    delay: Delay = field(repr=False)
    studies: Mapping[str, Tables] = field(repr=False)  # any of study, triage and severity
    _registers: Tables = field(repr=False)
    _diagnoses: Callable[[], Iterator[pa.Table]] = field(repr=False)

    @cached_property
    def records(self) -> dict[str, pd.DataFrame]:
        """Made on first use, since diagnoses can be written at sizes that would not fit in memory."""
        return {**self._registers, "diagnoses": as_frame(self._diagnoses())}


def simulate(
    *,
    out: PathLike | None = None,
    people: int = 50_000,
    locations: int = 1,
    wearers: int | None = None,
    tested: int = 2_000,
    followed: int = 600,
    background: bool = True,
    routine_visits: float = 4,
    through: date | str | None = None,
    variant_from: date | str | None = None,
    variant_risk: float = 0.5,
    format: TableFormat = "parquet",
    seed: int = DEFAULT_SEED,
) -> Simulation:
    """Simulate health records from 2018 to 2022, and the three studies of individuals.

    The arguments are the options of `longcast simulate`. A study of 0 people is left out. With `out`,
    this writes the folders records, truth, study, triage and severity there.
    """
    for (flag, most), size in zip(MOST.items(), (people, tested, followed, routine_visits), strict=True):
        if not (least := int(flag == "--people")) <= size <= most:
            raise InputError(f"{flag} is {size:,}. Give a number from {least} to {most:,}.")
    if format not in get_args(TableFormat):
        raise InputError(f"--format is '{format}'. Give parquet or csv.")
    last_day = option_last_day(through, "through") if through else None
    if last_day and not FIRST_DAY <= last_day <= LAST_DAY:
        raise InputError(f"--through is {last_day}. Give a date from {FIRST_DAY} to {LAST_DAY}.")
    variant_day = option_date(variant_from, "variant_from") if variant_from else None
    population = simulate_population(
        people, seed=seed, locations=locations, variant_from=variant_day, variant_risk=variant_risk
    )
    wearers = min(USUAL_WEARERS, people // 2) if wearers is None else wearers
    simulation = Simulation(
        population.infections,
        _true_delay(population),
        _studies(population, wearers, tested, followed, seed),
        registers(population, last_day),
        partial(
            diagnosis_batches,
            population,
            seed=seed,
            background=background,
            routine_visits=routine_visits,
            through=last_day,
        ),
    )
    if out is not None:
        _write(simulation, Path(out), format)
    return simulation


def _true_delay(population: Population) -> Delay:
    risk = population.infections["true_risk"]
    strata = {
        factor: risk.groupby(population.infections[factor])
        .mean()
        .rename({False: "no", True: "yes"})
        .to_dict()
        for factor in (*published_delay().strata, "vaccinated")
    }
    earliest, latest = (days / DAYS_PER_MONTH for days in WINDOW_DAYS)
    return replace(
        published_delay(),
        share=float(risk.mean()),
        earliest=earliest,
        latest=latest,
        strata=strata,
        source="The truth behind simulated records",
    )


def _studies(
    population: Population, wearers: int, tested: int, followed: int, seed: int
) -> dict[str, Tables]:
    studies: dict[str, Tables] = {}
    if wearers:
        from longcast.simulation.wearers import simulate_wearers

        studies["study"] = simulate_wearers(population, wearers, seed=seed)
    if tested:
        from longcast.simulation.testing import simulate_testing

        studies["triage"] = simulate_testing(tested, seed=seed)
    if followed:
        from longcast.simulation.visits import simulate_visits

        studies["severity"] = simulate_visits(followed, seed=seed)
    return studies


def _write(simulation: Simulation, out: Path, format: TableFormat) -> None:
    folders = {
        "records": simulation._registers,
        "truth": {"infections": simulation.truth},
        **simulation.studies,
    }
    for name in folders:
        _check_folder(out / name, format)
    with output_folder(out) as staging:
        for name, tables in folders.items():
            (staging / name).mkdir()
            (staging / name / MARK).write_text("These tables are simulated. They describe no real person.\n")
            for table, frame in tables.items():
                path = staging / name / f"{table}.{format}"
                if format == "csv":
                    write_csv(frame, path)
                else:
                    frame.to_parquet(path, index=False, row_group_size=ROW_GROUP)
        _write_diagnoses(simulation._diagnoses(), staging / "records" / f"diagnoses.{format}")
        write_delay(simulation.delay, staging / "truth" / "delay.json")


def _check_folder(folder: Path, format: TableFormat) -> None:
    """Simulated tables have the names of real ones, and must never replace them."""
    if not folder.is_dir() or not any(folder.iterdir()):
        return
    if not (folder / MARK).exists():
        raise InputError(f"{folder} holds files that no simulation wrote. Choose another {option('out')}.")
    if any(any(folder.glob(f"*.{other}")) for other in get_args(TableFormat) if other != format):
        raise InputError(
            f"{folder} holds tables in another format. Remove it, or choose another {option('out')}."
        )


def _write_diagnoses(batches: Iterator[pa.Table], path: Path) -> None:
    schema = pa.schema({"person_id": "string", "date": "date32", "code": "string", "setting": "string"})
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    with (
        pyarrow.csv.CSVWriter(path, schema, write_options=unquoted)
        if path.suffix == ".csv"
        else pq.ParquetWriter(path, schema)
    ) as writer:
        for batch in batches:
            writer.write_table(batch.cast(schema), ROW_GROUP)
