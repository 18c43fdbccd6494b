"""What became of the sound rows. With the faulty ones, these add up to each table's length."""

import pandas as pd
from ibis import Table, _

from longcast._cohort.audit import PANDEMIC, USED, Audit
from longcast._cohort.definition import is_icd_10
from longcast._cohort.query import matters
from longcast._core.errors import InputError

NOT_ENROLLED = "outside the person's enrolment"
TOO_LATE = "after the last complete period"


def tally_infections(audit: Audit, infections: Table, end: int, episode_days: int) -> None:
    totals = infections.aggregate(
        merged=(_.positives - 1).sum(),
        outside=_.count(where=~_.enrolled),
        late=_.count(where=_.enrolled & (_.day > end)),
        used=_.count(where=_.enrolled & (_.day <= end)),
    ).to_pandas()
    if not totals["used"][0]:
        raise InputError(
            "No infection lies inside its person's enrolment and a complete period. "
            "Check the start and end dates of the people."
        )
    merged = f"same infection as a positive result up to {episode_days} days before"
    for name, reason in {"merged": merged, "outside": NOT_ENROLLED, "late": TOO_LATE, "used": USED}.items():
        audit.count("infections", reason, totals[name][0])


def tally_diagnoses(audit: Audit, listed: Table, classified: pd.DataFrame, end: int) -> int:
    """Also gives the day of the first U09.9, which may come before any recorded infection."""
    totals = listed.aggregate(
        late=_.count(where=_.leads & (_.day > end)),
        kept=_.count(where=_.leads),
        first_pasc=_.day.min(where=_.pasc_encounters).fill_null(end),
    ).to_pandas()
    late, kept, first_pasc = totals.fillna(0).astype(int).iloc[0]
    on_a_list, uncoded = classified["rows"][matters(classified)].sum(), uncoded_rows(classified)
    counts = {
        "no ICD-10 code, and on no list": uncoded,
        "code on no list": classified["rows"].sum() - uncoded - on_a_list,
        f"post-COVID code dated before {PANDEMIC.year}": on_a_list - kept,
        TOO_LATE: late,
        USED: kept - late,
    }
    for reason, count in counts.items():
        audit.count("diagnoses", reason, count)
    return int(first_pasc)


def uncoded_rows(classified: pd.DataFrame) -> int:
    return int(classified["rows"][~matters(classified) & ~classified["meaning"].map(is_icd_10)].sum())
