"""The cohort builder, beside the case definition alone in plain pandas."""

from functools import partial
from pathlib import Path

from benchmarks.timing import Case, Size

PEOPLE = {"small": 5_000, "usual": 464_356, "tenfold": 4_643_560}
ROUTINE_VISITS = 42  # 20 million diagnoses at the usual size


def build(records: Path, out: Path) -> None:
    import longcast

    longcast.cohort(records, out=out)


def simulate(people: int, out: Path, format: str = "parquet") -> None:
    import longcast

    studies = {"wearers": 0, "tested": 0, "followed": 0}
    longcast.simulate(out=out, people=people, routine_visits=ROUTINE_VISITS, format=format, **studies)


def monthly_cases_in_pandas(records: Path) -> object:
    """No checks, strata, encounters, delay or report."""
    import pandas as pd

    from longcast._cohort.code_lists import read_codes

    stems = tuple(read_codes().diagnoses)
    infections = pd.read_parquet(records / "infections.parquet", columns=["person_id", "date"])
    diagnoses = pd.read_parquet(records / "diagnoses.parquet", columns=["person_id", "date", "code"])
    diagnoses["code"] = diagnoses["code"].str.replace(".", "").str.upper()
    diagnoses = diagnoses[diagnoses["code"].str[:3].isin({stem[:3] for stem in stems})]
    pairs = diagnoses.merge(infections, on="person_id", suffixes=("", "_infected"))
    pairs = pairs.assign(date=pd.to_datetime(pairs["date"]), category=pairs["code"].str[:3])
    gap = (pairs["date"] - pairs["date_infected"]).dt.days
    known = gap.between(-365, -1).groupby([pairs["person_id"], pairs["date_infected"], pairs["category"]])
    new = pairs[gap.between(28, 364) & pairs["code"].str.startswith(stems) & ~known.transform("any")]
    return new.groupby("person_id")["date"].min().dt.to_period("M").value_counts()


def cases(folder: Path, size: Size) -> list[Case]:
    people, out = PEOPLE[size], folder / "out"
    described = f"{people:,} people, about {43 * people / 1e6:,.1f} million diagnoses"
    sizes = ["--people", people, "--routine-visits", ROUTINE_VISITS]
    found = [
        Case(
            "simulate",
            described,
            ["simulate", "--out", folder / "parquet", *sizes, "--wearers", 0, "--tested", 0, "--followed", 0],
            partial(simulate, people, folder / "parquet"),
        )
    ]
    # At the tenfold size pandas would need over 30 GB of memory, and CSV 8 GB of disk.
    for format in ["parquet"] if size == "tenfold" else ["parquet", "csv"]:
        simulate(people, folder / format, format)
        records = folder / format / "records"
        has_peer = format == "parquet" and size != "tenfold"
        found.append(
            Case(
                "cohort",
                f"{described}, {format}",
                ["cohort", records, "--out", out],
                partial(build, records, out),
                partial(monthly_cases_in_pandas, records) if has_peer else None,
                "the definition alone in pandas",
            )
        )
    return found
