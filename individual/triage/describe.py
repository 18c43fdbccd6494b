"""What the training tests look like: the grid of windows, the days before a test, and the features."""

import numpy as np
import pandas as pd

from longcast._individual.triage.cases import Cases
from longcast._individual.triage.features import NAMES, SIGNAL_OF, SIGNALS, Deviations
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.selection import Selection, select_in
from longcast._individual.triage.settings import DETECTION_DAYS, GRID


def window_grid(cases: Cases, rows: np.ndarray) -> pd.DataFrame:
    """Return how many features of each signal pass the t-test, for each end and length of the window."""
    deviations, labels, counts = Deviations(cases.histories.values[rows]), cases.labels[rows], []
    for window in GRID:
        passed = select_in(window, deviations.features(window), labels, np.arange(len(NAMES))).passed
        counts.append((window.end, window.days, *np.bincount(SIGNAL_OF[passed], minlength=len(SIGNALS))))
    return pd.DataFrame(counts, columns=["window_end", "window_days", *SIGNALS])


def changes_by_day(cases: Cases, rows: np.ndarray) -> pd.DataFrame:
    """Return the mean change from baseline and its standard error, by signal, result and day before the test."""
    changes, parts = Deviations(cases.histories.values[rows]).by_day(), {}
    for i, signal in enumerate(SIGNALS):
        for result, chosen in (("positive", cases.labels[rows]), ("negative", ~cases.labels[rows])):
            days = pd.DataFrame(changes[chosen, i], columns=range(-DETECTION_DAYS, 0))
            parts[signal, result] = pd.DataFrame({"mean": days.mean(), "standard_error": days.sem()})
    return pd.concat(parts, names=["signal", "result", "day"]).reset_index()


def feature_table(selection: Selection, model: TriageModel | None = None) -> pd.DataFrame:
    """Return each feature's t-test, clearest first, and its weight if `model` is a logistic regression."""
    table = pd.DataFrame(
        {
            "feature": np.array(NAMES)[selection.candidates],
            "t": selection.t,
            "adjusted_p": selection.adjusted_p,
            "used": np.isin(selection.candidates, selection.columns),
        }
    )
    if model and model.settings.model == "logistic":
        table.loc[table["used"], "weight"] = model.fitted["weights"][:-1]
    return table.sort_values("t", key=np.abs, ascending=False, kind="stable", ignore_index=True)
