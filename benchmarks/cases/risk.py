"""Per-person risk: the features beside vmdpy and scipy, the trials beside a scikit-learn loop, and the demo."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import longcast
from benchmarks.timing import Case, Size

# Of 170 wearers about 126 have a label, a window and both surveys, as in the paper.
WEARERS = {"small": 80, "usual": 170, "tenfold": 1700}
TRIALS = {"small": 20, "usual": 100, "tenfold": 20}  # the peer takes most of a second for each
WINDOWS = {"small": 10, "usual": 126, "tenfold": 1260}


def windows(count: int) -> np.ndarray:
    random, days = np.random.default_rng(77), np.arange(1344) / 48
    drift = random.normal(0, 0.2, (count, 1344)).cumsum(axis=1)
    return 68 + 6 * np.sin(2 * np.pi * days) + drift + random.normal(0, 3, drift.shape)


def features(count: int) -> None:
    from longcast._individual.risk.heart import heart_features

    for bpm in windows(count):
        heart_features(bpm)


def library_features(count: int) -> None:
    """Only the decomposition and the daily densities."""
    from scipy.stats import gaussian_kde
    from vmdpy import VMD

    for bpm in windows(count):
        VMD(bpm, 2000, 0, 5, 0, 1, 1e-7)
        grid = np.linspace(60_000 / bpm.max(), 60_000 / bpm.min(), 128)
        for day in 60_000 / bpm.reshape(28, 48):
            gaussian_kde(day)(grid)


def evaluate(study: Path, out: Path, trials: int) -> None:
    longcast.risk_evaluate(study, out=out, trials=trials)


def plain_loop(study: Path, out: Path, trials: int) -> None:
    """The same forests on the features that `evaluate` wrote, with both areas and nothing else."""
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import average_precision_score, roc_auc_score
    from sklearn.model_selection import train_test_split

    table = pd.read_csv(out / "features.csv", index_col="person_id").dropna()
    labels = pd.read_parquet(study / "participants.parquet").set_index("person_id")["long_covid"][table.index]
    columns = pd.read_csv(out / "importances.csv").groupby("model")["feature"].agg(list)
    for trial in range(trials):
        for names in columns:
            train, test, known, unknown = train_test_split(
                table[names].to_numpy(),
                labels.to_numpy(bool),
                test_size=0.3,
                stratify=labels,
                random_state=trial,
            )
            forest = RandomForestClassifier(200, max_depth=8, min_samples_leaf=3).fit(train, known)
            votes = forest.predict_proba(test)[:, 1]
            roc_auc_score(unknown, votes), average_precision_score(unknown, votes)


def train(study: Path, out: Path) -> None:
    longcast.risk_train(study, out=out)


def predict(study: Path, model: Path, out: Path) -> None:
    longcast.risk_predict(study, model=model, out=out)


def demo(out: Path) -> None:
    longcast.demo(out=out)


def cases(folder: Path, size: Size) -> Iterator[Case]:
    longcast.simulate(out=folder, wearers=WEARERS[size], tested=0, followed=0, seed=77)
    study, model, out = folder / "study", folder / "model", folder / "out"
    people, trials, count = f"{WEARERS[size]:,} wearers", TRIALS[size], WINDOWS[size]
    train(study, model)
    yield Case(
        "202 heart-rate features",
        f"{count:,} people",
        function=partial(features, count),
        peer=partial(library_features, count),
        peer_name="vmdpy and scipy's densities alone",
    )
    yield Case("risk train", people, ["risk", "train", study, "--out", out], partial(train, study, out))
    yield Case(
        "risk predict",
        people,
        ["risk", "predict", study, "--model", model, "--out", out],
        partial(predict, study, model, out),
    )
    yield Case(
        "risk evaluate",
        f"{people}, {trials:,} trials",
        ["risk", "evaluate", study, "--trials", trials, "--out", out],
        partial(evaluate, study, out, trials),
        partial(plain_loop, study, out, trials),
        "a scikit-learn loop, without features or report",
    )
    if size == "usual":
        yield Case("risk evaluate", f"{people}, 1,000 trials", ["risk", "evaluate", study, "--out", out])
        yield Case("demo", "6 clinics", ["demo", "--out", folder / "demo"], partial(demo, folder / "demo"))
