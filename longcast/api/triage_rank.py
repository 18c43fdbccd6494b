"""The morning's list of people to test. It stands apart from training, whose libraries are slow to import."""

import datetime
from dataclasses import dataclass

import pandas as pd

from longcast._core.tables.dates import option_date
from longcast._individual.triage.model import TriageModel
from longcast._individual.triage.ranking import DailyRanking, rank
from longcast.api.signature import takes
from longcast.api.study import StudyResult, open_study, trained_model
from longcast.options.triage import TriageRankOptions
from longcast.reports.page import Report
from longcast.reports.triage.ranking import ranking_notes, ranking_report


@dataclass(kw_only=True, eq=False, repr=False)
class TriageRanking(StudyResult):
    """Who to test on one day."""

    table_names = ("ranking", "left_out")
    main_file = "ranking.csv"

    ranking: pd.DataFrame  # everyone who could be scored, likeliest first; `selected` marks the list
    left_out: pd.DataFrame  # person_id, reason
    model: TriageModel
    date: datetime.date
    simulated: bool

    def make_report(self) -> Report:
        morning = DailyRanking(self.ranking, self.left_out)
        return ranking_report(morning, self.model, self.date, self.notes, self.simulated)


@takes(TriageRankOptions)
def triage_rank(options: TriageRankOptions) -> TriageRanking:
    """Rank everyone in the study from their data before `date`, and select the first `tests` of them.

    `model` is the folder or the result of `triage_train`. `out` gets ranking.csv, left_out.csv (the people who
    can't be scored, and why) and report.html.
    """
    day = option_date(options.date, "date")
    model, study = trained_model(options.model, TriageModel), open_study(options)
    morning = rank(study, model, day, options.tests)
    study.notices.note(*ranking_notes(morning, model, day, options.tests))
    return TriageRanking(
        ranking=morning.ranking, left_out=morning.left_out, model=model, date=day, simulated=study.simulated
    ).finished(study, options)
