"""Test allocation: the morning's list, and training under nested cross-validation."""

from functools import partial
from pathlib import Path

import pandas as pd

import longcast
from benchmarks.timing import Case, Size

RANKED = {"small": 1_000, "usual": 10_000, "tenfold": 100_000}
TESTED = {"small": 100, "usual": 500, "tenfold": 5_000}
MORNING = "2021-04-01"


def write_study(folder: Path, people: int, suffix: str) -> Path:
    from longcast.output.folder import write_csv
    from longcast.simulation.testing import simulate_testing

    folder.mkdir()
    for name, table in simulate_testing(people, seed=people).items():
        (write_csv if suffix == "csv" else pd.DataFrame.to_parquet)(table, folder / f"{name}.{suffix}")
    return folder


def rank(study: Path, model: Path) -> None:
    longcast.triage_rank(study, model=model, date=MORNING, tests=200)


def train(study: Path) -> None:
    longcast.triage_train(study)


def z_scores_by_pandas(study: Path) -> None:
    """Less than Longcast does: two features of the forty, and no checks."""
    (path,) = study.glob("daily.*")
    daily = pd.read_csv(path, parse_dates=["date"]) if path.suffix == ".csv" else pd.read_parquet(path)
    day = (daily.pop("date") - pd.Timestamp(MORNING)).dt.days
    baseline, recent = (daily[day.between(*span)].groupby("person_id") for span in ((-60, -22), (-5, -1)))
    ((recent.mean() - baseline.mean()) / baseline.std()).sort_values("resting_hr")


def nested_by_scikit_learn(study: Path) -> None:
    from sklearn.feature_selection import SelectFdr
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from longcast._individual.study import Study
    from longcast._individual.triage.cases import load_cases
    from longcast._individual.triage.features import Deviations
    from longcast._individual.triage.settings import FeatureWindow, TriageSettings

    found = load_cases(Study(study), TriageSettings(), None)
    model = LogisticRegression(solver="liblinear", class_weight="balanced", max_iter=1000)
    grid = {"logisticregression__C": [0.001, 0.01, 0.1, 1, 10, 100], "logisticregression__l1_ratio": [0, 1]}
    search = GridSearchCV(
        make_pipeline(SelectFdr(alpha=0.5), StandardScaler(), model), grid, scoring="average_precision"
    )
    cross_val_score(search, Deviations(found.histories.values).features(FeatureWindow()), found.labels, cv=10)


def cases(folder: Path, size: Size) -> list[Case]:
    tested, model, out = write_study(folder / "tested", TESTED[size], "csv"), folder / "model", folder / "out"
    longcast.triage_train(tested).model.saved().write(model)
    studies = {suffix: write_study(folder / suffix, RANKED[size], suffix) for suffix in ("csv", "parquet")}
    ranking = [
        Case(
            "triage rank",
            f"{RANKED[size]:,} people, 75 days, {suffix}",
            ["triage", "rank", study, "--model", model, "--date", MORNING, "--tests", 200, "--out", out],
            partial(rank, study, model),
            partial(z_scores_by_pandas, study),
            "two z-scores in pandas",
        )
        for suffix, study in studies.items()
    ]
    amount, peer = f"{TESTED[size]:,} tests", partial(nested_by_scikit_learn, tested)
    return [
        *ranking,
        Case(
            "triage train",
            amount,
            ["triage", "train", tested, "--out", out],
            partial(train, tested),
            peer,
            "scikit-learn",
        ),
        Case("triage evaluate", amount, ["triage", "evaluate", tested, "--out", out]),
    ]
