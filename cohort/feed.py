"""Whether the diagnoses arrived whole. Routine ones show it, since they don't follow the epidemic."""

from collections.abc import Callable, Iterator, Sequence

import ibis
import numpy as np
import pandas as pd
from ibis import Table, _

from longcast._cohort.coverage import Coverage
from longcast._cohort.gaps import DIAGNOSES, MISSING, Gap
from longcast._core.calendar import PERIODS_PER_YEAR, first_days, last_days, period_name
from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._core.tables import ROW

# Marks the surprises in each row of a table by period.
SurpriseTest = Callable[[np.ndarray], np.ndarray]

# Late claims thin the last months by steps too small to surprise, so the last is compared with those before them.
LAG_MONTHS, REFERENCE_MONTHS = 4, 3
LAG, LAG_SPREADS = 0.85, 5
THIN, THIN_SPREADS = 0.93, 1.5  # for the periods that lead up to a last one that lags
MIN_REFERENCES = 4


def find_falls(
    daily: pd.Series, periods: pd.PeriodIndex, coverage: Coverage, gaps: Sequence[Gap], test: SurpriseTest
) -> Iterator[Gap]:
    """Yield the runs of periods that hold only a part of their rows, from the rows by location and day."""
    firsts, lasts = first_days(periods).astype(int), last_days(periods).astype(int)
    by_day = daily.unstack("day", fill_value=0).reindex(columns=range(firsts[0], lasts[-1] + 1), fill_value=0)
    # Periods differ in their days, and most of all in their working days.
    weekdays = by_day.sum().groupby(by_day.columns % 7).transform("mean").to_numpy() + 1
    length = np.add.reduceat(weekdays, firsts - firsts[0])
    rows = np.add.reduceat(by_day.to_numpy(), firsts - firsts[0], axis=1) * length.mean() / length
    rows[:, firsts < coverage.first] = np.nan
    for gap in (gap for gap in gaps if gap.table == DIAGNOSES):
        places = by_day.index == gap.location if gap.location else slice(None)
        rows[places] += np.where(gap.overlap(firsts, lasts), np.nan, 0)

    year = PERIODS_PER_YEAR[period_name(periods)]
    unbroken = np.isfinite(rows).sum(axis=1) == np.isfinite(rows).sum(axis=1).max()
    series = np.vstack([rows, rows[unbroken].sum(axis=0)])
    found = _lasting(series, test(series)) | _lagging(series, year)
    own, shared = found[:-1], found[-1]
    # The sum shows what small locations can't show alone, unless those that fell alone explain it.
    rest, start = rows[unbroken & ~own.any(axis=1)].sum(axis=0), np.argmax(shared)
    if shared.any() and rest[shared].mean() > THIN * pd.Series(rest[:start]).tail(year // 4).mean():
        shared = np.zeros_like(shared)
    is_short = (own | shared) & np.isfinite(rows)
    everywhere = (is_short | np.isnan(rows)).all(axis=0) & is_short.any(axis=0)
    for location, short in [(None, everywhere), *zip(by_day.index, is_short & ~everywhere, strict=True)]:
        for start, stop in np.flatnonzero(np.diff(short, prepend=False, append=False)).reshape(-1, 2):
            last = lasts[stop - 1] if stop < len(periods) else coverage.last
            yield Gap(DIAGNOSES, location, int(firsts[start]), int(last), visits=1, is_partial=True)


def _lasting(rows: np.ndarray, surprises: np.ndarray) -> np.ndarray:
    """Mark each surprising fall, and the periods after it until the rows are back half way."""
    is_short = np.zeros(rows.shape, bool)
    for i, start in zip(*np.nonzero(surprises), strict=True):
        sound = rows[i, :start][~(surprises | is_short | np.isnan(rows))[i, :start]]
        if len(sound) and rows[i, start] < sound[-1]:
            is_back = rows[i, start:] >= (sound[-1] + rows[i, start]) / 2
            is_short[i, start:] |= ~np.logical_or.accumulate(is_back)
    return is_short


def _lagging(rows: np.ndarray, year: int) -> np.ndarray:
    """Mark the last periods of each series, if it ends further below its level than it has ever strayed."""
    month, lag, span = (round(months * year / 12) for months in (1, LAG_MONTHS, REFERENCE_MONTHS))
    logs = pd.DataFrame(np.log(np.where(np.cumsum(rows > 0, axis=1), rows + 1, np.nan)).T)
    logs = logs.rolling(month).mean()
    reference = logs.rolling(span, min_periods=2).median().shift(lag)
    moves = logs - reference
    usual = moves.iloc[-2 * year - lag : -lag].abs()
    spread = np.maximum(1.48 * usual.median(), np.exp(-reference.iloc[-1] / 2) / month**0.5).where(
        usual.count() >= MIN_REFERENCES
    )
    # A holiday season did the same a year ago, give or take a week.
    slack = year // 52
    move = moves.iloc[-1] - moves.iloc[-1 - year - slack : -year + slack].min().clip(upper=0).fillna(0)
    lags = move < np.minimum(np.log(LAG), -LAG_SPREADS * spread)
    is_thin = (logs - reference.iloc[-1] < np.minimum(np.log(THIN), -THIN_SPREADS * spread)) & lags
    return np.logical_and.accumulate(is_thin.to_numpy()[::-1])[::-1].T


def refuse_cut_off(diagnoses: Table, people: Table, name: str, is_case_list: bool) -> None:
    """Stop if diagnoses that go person by person end long before the people do.

    That lowers every period alike, so no test over time can show it. In a list of cases' diagnoses alone,
    the cases may simply have been numbered first.
    """
    if ROW not in diagnoses.columns or ROW not in people.columns:
        return
    spans = diagnoses.group_by("person_id").aggregate(rows=_.count(), first=_[ROW].min(), last=_[ROW].max())
    both = people.select("person_id", ROW).left_join(spans, "person_id")
    orders = {"listed": both[ROW], "text": both.person_id, "number": both.person_id.lpad(24, "0")}
    ends = (
        both.aggregate(
            people=_.count(),
            seen=_.rows.count(),
            rows=_.rows.sum(),
            spanned=(_["last"] - _["first"] + 1).sum(),
            **{f"{order}_last": key.argmax(both["last"]) for order, key in orders.items()},
            **{f"{order}_max": key.max(where=both.rows.notnull()) for order, key in orders.items()},
        )
        .to_pandas()
        .iloc[0]
    )
    # Faulty rows leave holes in a person's span.
    if ends["spanned"] > 1.1 * ends["rows"] or ends["people"] - ends["seen"] < MISSING:
        return
    for order in (order for order in orders if ends[f"{order}_last"] == ends[f"{order}_max"]):
        later = int(both.count(where=orders[order] > ibis.literal(ends[f"{order}_max"])).execute())
        share = ends["seen"] / (ends["people"] - later)
        if later * share >= max(MISSING, 0.01 * ends["seen"]) and not (is_case_list and share == 1):
            raise InputError(
                f"The diagnoses in {name} go person by person, and the last {later:,} of the {ends['people']:,} "
                f"people have none, although {share:.0%} of the others do. The table looks cut off. Export it "
                f"again or, if it is whole, give {option('trust_feed', True)}."
            )
