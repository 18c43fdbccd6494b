"""`longcast.simulate`: records and studies with known truth, as the tables that the other commands read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from longcast._core.calendar import DAYS_PER_MONTH
from longcast._core.caller import option
from longcast._core.delay import Delay, published_delay, write_delay
from longcast._core.errors import InputError
from longcast._core.tables.dates import option_date, option_last_day
from longcast.api.result import Result
from longcast.api.signature import takes
from longcast.options.common import PathLike
from longcast.options.forecast import USUAL_WEARERS, SimulateOptions, TableFormat
from longcast.output.folder import write_csv
from longcast.reports.page import Report, Section, Table
from longcast.simulation.population import PANDEMIC, WINDOW_DAYS, Population, simulate_population
from longcast.simulation.records import as_frame, diagnosis_batches, registers
from longcast.simulation.system import present_era, simulate_system

Tables = Mapping[str, pd.DataFrame]

MARK = "SIMULATED.md"
ROW_GROUP = 1 << 18


@dataclass(kw_only=True, eq=False, repr=False)
class Simulation(Result):
    """`records` and each of `studies` map table names to DataFrames, as the other functions take them."""

    main_file = ""

    truth: pd.DataFrame  # one row an infection
    delay: Delay
    studies: Mapping[str, Tables]  # any of study, triage and severity
    system: Tables  # with `today`: counts, capacity and regions
    format: TableFormat
    _registers: Tables
    _diagnoses: Callable[[], Iterator[pa.Table]]

    @cached_property
    def records(self) -> dict[str, pd.DataFrame]:
        """The health records. Made on first use, since diagnoses can be written at sizes beyond memory."""
        return {**self._registers, "diagnoses": as_frame(self._diagnoses())}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            f"{folder}/{name}": table
            for folder, tables in self._folders(self.records).items()
            for name, table in tables.items()
        }

    @property
    def report_path(self) -> None:
        """A simulation writes no report."""

    def _folders(self, records: Tables) -> dict[str, Tables]:
        system = {"system": self.system} if self.system else {}
        return {**system, "records": records, "truth": {"infections": self.truth}, **self.studies}

    def make_report(self) -> Report:
        folders = self._folders(dict.fromkeys([*self._registers, "diagnoses"]))
        contents = Table(
            ["Folder", "Tables"], [[name, ", ".join(tables)] for name, tables in folders.items()], labels=2
        )
        headline = f"Simulated {len(self.truth):,} people, in the folders {', '.join(folders)}."
        return Report(title="Simulated data", headline=headline, sections=[Section("", [contents])])

    def as_input(self, name: str) -> object:
        if table_name := {"counts": "counts", "capacity": "capacity", "hierarchy": "regions"}.get(name):
            return self.system[table_name] if self.system else super().as_input(name)
        return getattr(self, name) if name in ("records", "delay") else super().as_input(name)

    def write(self, out: PathLike) -> Path:
        for name in self._folders({}):
            _check_folder(Path(out, name))
        return super().write(out)

    def write_files(self, folder: Path) -> None:
        for name, tables in self._folders(self._registers).items():
            (folder / name).mkdir()
            (folder / name / MARK).write_text("These tables are simulated. They describe no real person.\n")
            for table, frame in tables.items():
                if self.format == "csv" or name == "system":
                    write_csv(frame, folder / name / f"{table}.csv")
                else:
                    frame.to_parquet(
                        folder / name / f"{table}.parquet", index=False, row_group_size=ROW_GROUP
                    )
        _write_diagnoses(self._diagnoses(), folder / "records" / f"diagnoses.{self.format}")
        write_delay(self.delay, folder / "truth" / "delay.json")


@takes(SimulateOptions)
def simulate(options: SimulateOptions) -> Simulation:
    """Simulate health records to 2022, or with `today` to last month, and the three studies of individuals.

    With `out`, this writes the folders records, truth, study, triage and severity there, and with `today` system.
    """
    era = present_era(date.today(), options.locations, options.seed) if options.today else PANDEMIC
    last_day = option_last_day(options.through, "through") if options.through else None
    if last_day and not era.first_day <= last_day <= era.last_day:
        raise InputError(
            f"{option('through')} is {last_day}. Give a date from {era.first_day} to {era.last_day}."
        )
    population = simulate_population(
        options.people,
        seed=options.seed,
        locations=options.locations,
        era=era,
        variant_from=option_date(options.variant_from, "variant_from") if options.variant_from else None,
        variant_risk=options.variant_risk,
    )
    simulation = Simulation(
        truth=population.infections,
        delay=_true_delay(population),
        studies=_studies(population, options),
        system=simulate_system(population, options.seed, last_day) if options.today else {},
        format=options.format,
        _registers=registers(population, last_day),
        _diagnoses=partial(
            diagnosis_batches,
            population,
            seed=options.seed,
            background=options.background,
            routine_visits=options.routine_visits,
            through=last_day,
        ),
    )
    if options.out is not None:
        simulation.write(options.out)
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


def _studies(population: Population, options: SimulateOptions) -> dict[str, Tables]:
    studies: dict[str, Tables] = {}
    if wearers := min(USUAL_WEARERS, options.people // 2) if options.wearers is None else options.wearers:
        from longcast.simulation.wearers import simulate_wearers

        studies["study"] = simulate_wearers(population, wearers, seed=options.seed)
    if options.tested:
        from longcast.simulation.testing import simulate_testing

        studies["triage"] = simulate_testing(options.tested, seed=options.seed)
    if options.followed:
        from longcast.simulation.visits import STUDY_ENDS, simulate_visits

        studies["severity"] = simulate_visits(
            options.followed,
            seed=options.seed,
            end=date.fromisoformat(str(population.era.last_day)) if options.today else STUDY_ENDS,
        )
    return studies


def _check_folder(folder: Path) -> None:
    """Keep simulated tables from joining real ones, whose names they have."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / MARK).exists():
        raise InputError(f"{folder} holds files that no simulation wrote. Choose another {option('out')}.")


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
