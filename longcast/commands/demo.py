"""`longcast demo`."""

from pathlib import Path

import typer

from longcast._core.options import DEFAULT_SEED
from longcast.commands.forecast import show
from longcast.commands.options import Out, Seed

app = typer.Typer()


@app.command()
def demo(out: Out = Path("out/demo"), seed: Seed = DEFAULT_SEED) -> None:
    """Simulate a population and run the whole chain on it: records, counts, risks, forecast."""
    from longcast.api.demo import demo

    show(demo(out=out, seed=seed, announce=lambda step: typer.secho(f"{step}...", err=True, dim=True)))
