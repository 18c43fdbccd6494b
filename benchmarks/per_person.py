"""The accuracy of risk, triage and severity on simulated people. Prints Markdown tables.

Each figure is a mean over independent simulations, with its 95% interval. It shows that a method finds what the
simulation put there, and says nothing about real people.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import stats

import longcast
from longcast._core.seeds import generator
from longcast._individual.learning.baseline import BASELINE, age_and_sex, predict_from_traits
from longcast._individual.learning.metrics import Ranking
from longcast._individual.severity.fitting import read_pairs
from longcast._individual.study import Study
from longcast._individual.triage.cases import load_cases
from longcast._individual.triage.settings import TriageSettings
from longcast._individual.triage.training import Examples, fit
from longcast.simulation.population import simulate_population
from longcast.simulation.testing import simulate_testing
from longcast.simulation.visits import simulate_visits
from longcast.simulation.wearers import simulate_wearers

Rows = Iterator[dict[str, object]]

TRIAGE_MODELS = {
    "logistic": TriageSettings(),
    "logistic, tuned for recall": TriageSettings(tune_for="recall"),
    "logistic, heart rate only": TriageSettings(signals="heart-rate"),
    "logistic, steps only": TriageSettings(signals="steps"),
    **{name: TriageSettings(model=name) for name in ("knn", "svm", "forest", "xgboost")},
}


def risk(seed: int) -> Rows:
    """170 wearers and 30 trials, with the true labels and with shuffled ones."""
    study = simulate_wearers(simulate_population(20_000, seed=seed), 170, seed=seed)
    for is_shuffled in (False, True):
        result = longcast.risk_evaluate(study, trials=30, shuffle_labels=is_shuffled, seed=seed, jobs=1)
        labels = ", labels shuffled" if is_shuffled else ""
        for row in result.metrics.itertuples():
            yield {"model": row.model + labels, "ROC-AUC": row.roc_auc, "PR-AUC": row.pr_auc}
        gains = result.differences.query("model == 'combined' and minus == 'symptoms'")["difference"]
        yield {"model": f"combined − symptoms{labels}", "ROC-AUC": gains.iloc[0], "PR-AUC": gains.iloc[1]}


def selection(seed: int) -> Rows:
    """The paper's choice of features on 170 wearers with shuffled labels, where any leak would beat 0.5."""
    study = simulate_wearers(simulate_population(20_000, seed=seed), 170, seed=seed)
    result = longcast.risk_evaluate(
        study, features="select", trials=20, shuffle_labels=True, seed=seed, jobs=1
    )
    for row in result.metrics.itertuples():
        yield {"model": row.model, "ROC-AUC": row.roc_auc}


def triage(seed: int) -> Rows:
    """Fitted to 520 tests, and scored on 5,000 others."""
    study = Study(simulate_testing(5_520, seed=seed))
    cases = load_cases(study, TriageSettings(), None)
    examples = Examples.of(cases, TriageSettings())
    train, test = np.split(np.arange(len(cases.labels)), [520])
    scores = {}
    for name, settings in TRIAGE_MODELS.items():
        model, _ = fit(examples, train, settings, generator(seed, "benchmark"))
        scores[name] = model.log_odds(examples.features[model.window][test])
    traits = age_and_sex(study.participants()).loc[cases.tests["person_id"]].to_numpy()
    scores[BASELINE] = predict_from_traits(traits, cases.labels, train)[test]
    for name, own in scores.items():
        ranking, top = (
            Ranking(cases.labels[test], own),
            test[np.argsort(-own, kind="stable")[: len(test) // 10]],
        )
        yield {
            "model": name,
            "ROC-AUC": ranking.roc_auc,
            "PR-AUC": ranking.pr_auc,
            "positive in the top tenth": cases.labels[top].mean(),
        }


def severity(seed: int) -> Rows:
    """Five splits of 1,155 women, without the network."""
    metrics = longcast.severity_evaluate(
        simulate_visits(1_155, seed=seed), backbone="none", seed=seed
    ).metrics
    yield from metrics[["model", "rmse", "mae", "accuracy", "coverage_90"]].to_dict("records")


def share(seed: int) -> Rows:
    """Trained on 300 people. The share of 300 others who reach the threshold, against its 90% interval."""
    model = longcast.severity_train(simulate_visits(300, seed=seed), backbone="none", seed=seed).model
    study = simulate_visits(300, seed=seed + 1_000)
    pairs = read_pairs(Study(study), model.index, model.history).rows.drop_duplicates(
        "person_id", keep="last"
    )
    visits = study["visits"]
    earlier = visits[
        visits["date"] <= pairs.set_index("person_id")["date"].reindex(visits["person_id"]).to_numpy()
    ]
    expected = longcast.severity_predict(study | {"visits": earlier}, model=model).share
    observed = (pairs["next_score"] >= model.index.threshold).mean()
    yield {
        "model": "best in validation",
        "covered": float(expected.lower_90 <= observed <= expected.upper_90),
        "expected − observed": expected.share - observed,
    }


MEASURES: dict[str, tuple[Callable[[int], Rows], int]] = {  # each with its number of simulations
    "risk": (risk, 8),
    "selection": (selection, 4),
    "triage": (triage, 8),
    "severity": (severity, 6),
    "share": (share, 40),
}


def with_interval(values: pd.Series) -> str:
    if values.isin([0, 1]).all():
        lower, upper = stats.binomtest(int(values.sum()), len(values)).proportion_ci()
    else:
        lower, upper = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{values.mean():.3f} ({lower:.3f} to {upper:.3f})"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.per_person", description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(MEASURES))
    for name in parser.parse_args(arguments).names:
        measure, simulations = MEASURES[name]
        rows = pd.DataFrame(row for seed in range(1, simulations + 1) for row in measure(seed))
        table = rows.groupby("model", sort=False).agg(with_interval).reset_index()
        print(f"\n{name}, {simulations} simulations. {measure.__doc__}\n")
        for cells in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
