"""Do the severity network's gates suppress a confounder? Prints Markdown tables.

Models learn from a simulated cohort in which menopause goes with a higher score three months later.
They are tested on other people, once under that link and once under its opposite.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from longcast._core.notices import Notices
from longcast._core.seeds import DEFAULT_SEED
from longcast._individual.severity.boosting import fit_boosted
from longcast._individual.severity.fitting import read_pairs
from longcast._individual.severity.history import choose_history
from longcast._individual.severity.index import INDEXES
from longcast._individual.severity.language import NetworkTrainer, choose_backbone
from longcast._individual.severity.narrative import narratives
from longcast._individual.severity.task import task_on, validation_splits
from longcast._individual.study import Study
from longcast.simulation.visits import MENOPAUSE_LINK, simulate_visits

INDEX = INDEXES[2023]
MENOPAUSE = "history.menopause"
WORDS = ("menopause", "diabetes", "malaise", "fog", "breath", "since")


def cohort(people: int, seed: int, link: float) -> pd.DataFrame:
    study = Study(simulate_visits(people, seed=seed, menopause_link=link))
    return read_pairs(study, INDEX, choose_history(study, ())).rows


def menopause_effect(pairs: pd.DataFrame, scores: np.ndarray) -> float:
    """The points that go with menopause, at the same age and the same scores so far."""
    design = pairs[[MENOPAUSE, "history.age", "score", "earlier_score"]].assign(level=1).to_numpy(float)
    return float(np.linalg.lstsq(design, scores)[0][0])


def trials(
    pairs: pd.DataFrame, flipped: pd.DataFrame, trainer: NetworkTrainer, seed: int
) -> Iterator[dict[str, object]]:
    """A row for each split and model. The two cohorts differ in `next_score` alone."""
    blind = pairs.drop(columns=MENOPAUSE)
    for number, (train, test) in validation_splits(pairs, INDEX.threshold, seed).items():
        tested, predictions, gates = pairs.iloc[test], {}, {}
        for objective in ("cal", "paper"):
            name, task = (
                f"network, {objective}",
                task_on(pairs, train, INDEX.threshold, objective, seed, number),
            )
            model = trainer.fit(task)
            predictions[name], token_gates = trainer.read(model, test)
            words = model.terms(narratives(tested), token_gates)
            by_word = words.groupby("token")["saliency"].mean().reindex(WORDS)
            gates[name] = {**by_word, "all words": words["saliency"].mean()}
        predictions["xgboost"] = fit_boosted(pairs, task).predict(tested)
        predictions["xgboost without menopause"] = fit_boosted(blind, task).predict(blind.iloc[test])
        predictions["last-score"] = tested["score"].to_numpy()
        for name, scores in predictions.items():
            scores = scores.clip(0, INDEX.maximum)
            same, other = (
                np.mean((scores - rows["next_score"].iloc[test]) ** 2) ** 0.5 for rows in (pairs, flipped)
            )
            yield {
                "model": name,
                "RMSE, same link": same,
                "RMSE, flipped": other,
                "rise": other - same,
                "points for menopause": menopause_effect(tested, scores),
                **gates.get(name, {}),
            }


def markdown(rows: pd.DataFrame) -> str:
    """Means over the splits, with their standard deviations."""
    lines = [" | ".join(rows.columns), " | ".join(["---"] * rows.shape[1])]
    for name, own in rows.dropna(how="all", subset=rows.columns[1:]).groupby("model", sort=False):
        cells = (f"{own[column].mean():.2f} ± {own[column].std():.2f}" for column in rows.columns[1:])
        lines.append(" | ".join([name, *cells]))
    return "\n".join(f"| {line} |" for line in lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.confounder", description=__doc__)
    parser.add_argument("--backbone", help="a Hugging Face name or folder")
    parser.add_argument("--people", type=int, default=1155)
    parser.add_argument("--link", type=float, default=MENOPAUSE_LINK)
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED)
    options = parser.parse_args(arguments)
    pairs, flipped = (cohort(options.people, options.seed, sign * options.link) for sign in (1, -1))
    backbone = choose_backbone(options.backbone, trainable=False, notices=Notices())
    rows = pd.DataFrame(trials(pairs, flipped, NetworkTrainer(backbone, narratives(pairs)), options.seed))
    effects = [menopause_effect(one, one["next_score"].to_numpy()) for one in (pairs, flipped)]
    print(
        f"{backbone.name}. Menopause goes with {effects[0]:+.1f} points, and flipped with {effects[1]:+.1f}."
    )
    print(markdown(rows.iloc[:, :5]), markdown(rows[["model", *WORDS, "all words"]]), sep="\n\n")


if __name__ == "__main__":
    main()
