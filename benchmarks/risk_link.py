"""What wearers' risks are worth to the forecast when a new variant halves the risk of Long COVID.

Run `python -m benchmarks.risk_link`. Everything is simulated. The classifier is trained on the wearers
infected before July 2020 and scores the later ones; the forecast never sees a true risk.
"""

import argparse

import numpy as np
import pandas as pd

import longcast
from longcast._core.parallel import parallel_map
from longcast._core.seeds import generator
from longcast.simulation.wearers import split_by_infection

INFECTIONS, WEARERS_A_MONTH, MONTHS = 464_356, 300, 36
TRAINED_BEFORE = "2020-07-01"
VARIANT_MONTHS = ("2021-01", "2021-04", "2021-07", "2021-10", "2022-01", "2022-04")
ORIGINS = 6


def shuffled(risk: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The same risks, dealt to other people at the same stage."""
    random = generator(seed, "shuffled risks")
    return risk.assign(risk=risk.groupby("stage")["risk"].transform(lambda risks: random.permutation(risks)))


def world(seed: int, variant: pd.Period) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Counts from the records, and `risk predict` on people whom the model has not seen."""
    simulation = longcast.simulate(
        people=INFECTIONS,
        wearers=WEARERS_A_MONTH * MONTHS,
        tested=0,
        followed=0,
        variant_from=variant.start_time.date(),
        seed=seed,
    )
    earlier, later = split_by_infection(simulation.studies["study"], TRAINED_BEFORE)
    # Scoring is the slow part, and no origin could use people who were infected after it.
    in_time, _ = split_by_infection(later, str(variant + ORIGINS))
    risk = longcast.risk_predict(in_time, model=longcast.risk_train(earlier, jobs=1), jobs=1).risk
    return longcast.cohort(simulation.records).counts, risk


def scores(counts: pd.DataFrame, risk: pd.DataFrame, variant: pd.Period, seed: int) -> pd.DataFrame:
    """The default model's scores at the six origins from the variant's first month on."""
    origins = {"first_origin": str(variant), "last_origin": str(variant + ORIGINS - 1)}
    tables = {
        name: longcast.backtest(counts, risk=given, jobs=1, **origins).scores.query("model_id == 'default'")
        for name, given in {"none": None, "predicted": risk, "shuffled": shuffled(risk, seed)}.items()
    }
    return pd.concat(tables, names=["risks"]).reset_index("risks").assign(seed=seed, variant=str(variant))


def _one_run(case: tuple[int, str]) -> pd.DataFrame:
    seed, variant = case[0], pd.Period(case[1], "M")
    return scores(*world(seed, variant), variant, seed)


def summarise(runs: pd.DataFrame) -> str:
    wis = runs.pivot(index=["target", "variant", "seed"], columns="risks", values="wis")
    pooled = wis.groupby("target").mean()

    def change(table: pd.DataFrame) -> str:
        relative = table[["predicted", "shuffled"]].div(table["none"], axis=0) - 1
        return relative.map("{:+.1%}".format).assign(wis_without=np.round(table["none"])).to_string()

    coverage = runs.pivot_table(index="target", columns="risks", values="coverage_90").round(2)
    return f"Change in WIS\n{change(wis)}\n\nOver all runs\n{change(pooled)}\n\nCoverage of 90% ranges\n{coverage}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="simulations for each month of the variant")
    runs = list(enumerate(VARIANT_MONTHS * parser.parse_args().repeats))
    print(summarise(pd.concat(parallel_map(_one_run, runs))))


if __name__ == "__main__":
    main()
