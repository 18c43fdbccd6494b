"""`longcast simulate`."""

from typing import Annotated, Literal

import typer
from typer import Option

from longcast._core.options import DEFAULT_SEED
from longcast.cli import terminal
from longcast.commands.options import Out, Seed

app = typer.Typer()


@app.command()
def simulate(
    out: Out,
    people: Annotated[int, Option(help="People in the records; there are as many infections.")] = 50_000,
    locations: Annotated[int, Option(min=1, help="Sites, which differ in size and waves.")] = 1,
    wearers: Annotated[
        int | None, Option(min=0, help="People in the wearables study; 0 leaves it out.", show_default="300")
    ] = None,
    tested: Annotated[int, Option(help="People in the triage study; 0 leaves it out.")] = 2_000,
    followed: Annotated[int, Option(help="People in the severity study; 0 leaves it out.")] = 600,
    background: Annotated[bool, Option(help="Add diagnoses that meet the definition by chance.")] = True,
    routine_visits: Annotated[float, Option(help="Unrelated diagnoses a person, on average.")] = 4,
    through: Annotated[
        str | None, Option(metavar="DATE", help="Cut the records after this day.", show_default="2022-12-31")
    ] = None,
    variant_from: Annotated[
        str | None, Option(metavar="DATE", help="A variant changes the risk of infections from this day.")
    ] = None,
    variant_risk: Annotated[float, Option(help="What the variant multiplies the risk by.")] = 0.5,
    format: Annotated[Literal["parquet", "csv"], Option(help="How to write the tables.")] = "parquet",
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Write simulated records and studies, with the truth beside them."""
    options = dict(locals())
    from longcast.api.simulate import simulate as run

    folders = ["records", "truth", *run(**options).studies]
    terminal.say(f"Simulated {people:,} people, in the folders {', '.join(folders)}.", bold=True)
    terminal.finish(out)
