"""The morning's list as a page. It has no charts, whose library would take longer to load than the ranking."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from longcast._core.calendar import day_label
from longcast._individual.learning.metrics import WEAK_ROC_AUC
from longcast._individual.triage.learners import LEARNERS
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.ranking import DailyRanking
from longcast._individual.triage.settings import DETECTION_DAYS
from longcast.reports.classifier import banners
from longcast.reports.formatting import capitalised, counted, fixed, whole
from longcast.reports.page import Block, Bullets, Report, Section, Table

MAX_SHOWN = 1_000
SIGNAL_WORDS = {"both": "resting heart rate and steps", "steps": "steps", "heart-rate": "resting heart rate"}


def model_words(model: TriageModel) -> str:
    simulated = ", all simulated" if model.simulated else ""
    return (
        f"{LEARNERS[model.settings.model].title} on {SIGNAL_WORDS[model.settings.signals]} in {model.window}, "
        f"against each person's own baseline. Trained on {model.trained_on}{simulated}."
    )


def left_out_blocks(left_out: pd.DataFrame, unit: str, notes: Sequence[str]) -> list[Block]:
    rows = [
        [capitalised(reason), whole(count)] for reason, count in left_out["reason"].value_counts().items()
    ]
    table = (
        Table(["Reason", unit], rows, "left_out.csv names each of them.") if rows else "Nobody was left out."
    )
    return [table, Bullets(notes)] if notes else [table]


def ranking_notes(morning: DailyRanking, model: TriageModel, day: date, tests: int) -> list[str]:
    ranking, notes = morning.ranking, []
    chosen = ranking[ranking["selected"]]
    if model.simulated:
        notes.append("This model was trained on simulated people. Don't use it to choose real ones.")
    if model.roc_auc is not None and model.roc_auc < WEAK_ROC_AUC:
        notes.append(
            f"The model's cross-validated ROC-AUC was {fixed(model.roc_auc)}, where chance gives 0.50, so this "
            "list may find no more infections than a random one. Train on more tests."
        )
    if model.data_through and model.data_through >= day:
        notes.append(
            f"The model learnt from tests up to {day_label(model.data_through)}, so this list is no fair trial of it."
        )
    if (fullest := ranking["recent_days"].max()) < model.window.days:
        notes.append(
            f"Nobody has data on more than {fullest} of {model.window}. Check that the study's data are up to date."
        )
    if len(chosen) < tests:
        notes.append(
            f"Fewer people can be scored than there are tests, which leaves {tests - len(chosen):,} over."
        )
    elif tied := int((ranking["score"][tests:] == chosen["score"].iloc[-1]).sum()):
        notes.append(
            f"The last place went by lot: {counted(tied, 'person', 'people')} off the list had the same score."
        )
    if known := int(chosen["recent_positive"].notna().sum()):
        notes.append(
            f"{known:,} on the list already tested positive in the last {DETECTION_DAYS} days (see recent_positive). "
            "If they need no second test, take the next in rank."
        )
    return notes


def _signed(value: float, decimals: int) -> str:
    return ("+" if value > 0 else "") + fixed(value + 0.0, decimals)


def ranking_report(
    morning: DailyRanking, model: TriageModel, day: date, notes: Sequence[str], simulated: bool
) -> Report:
    chosen, unscored = morning.ranking[morning.ranking["selected"]], len(morning.left_out)
    rows = [
        [
            f"{one.rank}. {one.person_id}{' *' if pd.notna(one.recent_positive) else ''}",
            fixed(one.score, 3),
            _signed(one.resting_hr_change, 1),
            _signed(one.steps_change, 0),
        ]
        for one in chosen[:MAX_SHOWN].itertuples()
    ]
    caption = (
        "Changes are daily means against the person's baseline. The score orders people, and is not their chance of "
        f"infection. * marks a positive test in the last {DETECTION_DAYS} days. ranking.csv has everyone's place."
    )
    headline = (
        f"Test {len(chosen):,} of {counted(len(morning.ranking), 'person', 'people')} on {day_label(day)}"
        + (f"; {unscored:,} more can't be scored." if unscored else ".")
    )
    sections = [
        Section("Who can't be scored", left_out_blocks(morning.left_out, "People", notes)),
        Section(
            "The list" if len(chosen) <= MAX_SHOWN else f"The first {MAX_SHOWN:,} on the list",
            [Table(["Person", "Score", "Resting rate", "Steps"], rows, caption)],
        ),
    ]
    return Report(
        "Test allocation", headline, sections, model_words(model), banners(simulated or model.simulated)
    )
