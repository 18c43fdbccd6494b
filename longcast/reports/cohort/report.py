"""The cohort report. It names no person, and every count in it passes through the mask."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from longcast._cohort.build import Cohort
from longcast._cohort.definition import PASC_CASES, POPULATION, SHORT_INFECTIONS, UNLINKED
from longcast._cohort.delay_fit import FollowUp
from longcast._cohort.row_accounting import USED
from longcast._core.calendar import PERIODS_PER_YEAR, period_label, period_name, span_label
from longcast._core.caller import option
from longcast._core.delay import Delay, published_delay
from longcast._core.errors import listing
from longcast._core.masking import MASKED, SMALL, hidden_parts, is_small, shown
from longcast.reports.charts import BLUE, GREY, ORANGE
from longcast.reports.cohort.totals import CohortTotals
from longcast.reports.formatting import SIMULATED, UNKNOWN, capitalised, counted, fixed, percent, whole
from longcast.reports.page import Block, Bullets, Fact, Facts, Folded, Report, Section, Table
from longcast.reports.plots import Line, Plot

MAX_BARS, CASES_PER_BAR = 24, 60
LABELS = {
    "age_group": "Age at infection",
    "race_ethnicity": "Race and ethnicity",
    "hospitalized": "Hospitalised",
    "20_34": "20 to 34",
    "35_39": "35 to 39",
    "40_44": "40 to 44",
    "45_plus": "45 or over",
}


def _label(name: str) -> str:
    return LABELS.get(name, name.replace("_", " ").capitalize())


def cohort_report(cohort: Cohort, test_from: pd.Period) -> Report:
    totals = CohortTotals(cohort, test_from)
    return Report(
        title="Long COVID cohort",
        headline=_headline(totals),
        standfirst=f"From {'simulated' if cohort.simulated else 'health'} records "
        f"{span_label(cohort.periods[0], cohort.periods[-1]).removeprefix('from ')}.".replace(
            "records ", "records, "
        ),
        banners=[*[SIMULATED] * cohort.simulated, *cohort.notices.banners],
        sections=[
            Section("", [Facts(list(_facts(totals)))]),
            Section("From people to cases", [_flow(totals)]),
            Section("Infections and cases", list(_series(totals))),
            Section("How many would have been diagnosed anyway", [_background(totals)]),
            Section("Who was infected", [_characteristics(totals)]),
            Section("Risk by factor", list(_risks(totals))),
            Section("From infection to diagnosis", list(_delay(totals))),
            Section("Rows that were left out", list(_exclusions(totals))),
            Section("How cases were counted", [_method(cohort)]),
        ],
    )


def _amount(count: float, noun: str) -> str:
    return f"{SMALL} or fewer {noun}s" if is_small(count) else counted(int(count), noun)


def _headline(totals: CohortTotals) -> str:
    infections, cases = _amount(totals.overall["covid_cases"], "infection"), totals.overall["long_covid"]
    if np.isnan(cases):
        return f"{infections}; Long COVID cases could not be counted"
    return f"{_amount(cases, 'new Long COVID case')} followed {infections}"


def _between(interval: tuple[float, float]) -> str:
    return f"{percent(interval[0], 1)} to {percent(interval[1], 1)}"


def _background_rate(cohort: Cohort) -> float | None:
    people, cases = cohort.background.people, cohort.background.cases
    return None if people <= SMALL or is_small(cases) or is_small(people - cases) else cases / people


def _facts(totals: CohortTotals) -> Iterator[Fact]:
    if delay := totals.delay:
        interval = _between(delay.intervals["share"])
        yield Fact(percent(delay.share, 1), f"of infections lead to a diagnosis (95% interval {interval})")
        median = np.interp(
            0.5, totals.cohort.follow_up.cdf(delay.shape, delay.scale), totals.cohort.follow_up.edges
        )
        yield Fact(f"{fixed(median, 1)} months", "is the median wait from infection to diagnosis")
    if (rate := _background_rate(totals.cohort)) is not None and totals.delay:
        yield Fact(percent(rate, 1), "met the same rule in the year before infection")
    year = totals.by_period[totals.is_known("long_covid")].iloc[
        -PERIODS_PER_YEAR[period_name(totals.cohort.periods)] :
    ]
    if min(year["long_covid"].sum(), year[POPULATION].mean()) > SMALL:
        # Two figures, so that the rate gives no exact count back.
        rate = float(f"{100_000 * year['long_covid'].sum() / year[POPULATION].mean():.2g}")
        yield Fact(
            whole(rate), f"new cases per 100,000 people enrolled, {span_label(year.index[0], year.index[-1])}"
        )
    if not np.isnan(coded := totals.overall[PASC_CASES]):
        yield Fact(shown(coded), "people had a first U09.9 code, the second definition")


def _flow(totals: CohortTotals) -> Table:
    flow, definition = totals.cohort.flow, totals.cohort.rule.definition
    repeated = f", repeated {definition.confirm_days} days later or more" * bool(definition.confirm_days)
    left = {
        "People in the records": flow.recorded,
        "No recorded infection": flow.infected,
        "No infection while enrolled and in a complete period": flow.enrolled,
        f"No listed diagnosis {definition.first_day} to {definition.last_day} days later{repeated}": flow.diagnosed,
        f"Had that diagnosis in the {definition.lookback_days} days before infection": flow.new,
        "Had a diagnosis on the exclusion list": flow.cases,
        "Diagnosed in a period whose counts are blank": int(np.nan_to_num(totals.overall["long_covid"])),
    }
    remaining = np.array(list(left.values()))
    lost = -np.diff(remaining, prepend=flow.recorded)
    hidden = np.append(False, hidden_parts(np.where(lost, lost, np.nan)[1:]))
    # Between two masked steps, the people left would give both back. A lone one needs the first total masked.
    is_given = ~(np.logical_or.accumulate(hidden) & (hidden.sum() > np.cumsum(hidden)))
    is_given[: np.argmax(hidden)] &= hidden.sum() != 1 and lost[hidden].sum() > SMALL
    rows = [
        [step, MASKED if masked else whole(out) if out else "", shown(after) if given else MASKED]
        for i, (step, out, after, masked, given) in enumerate(
            zip(left, lost, remaining, hidden, is_given, strict=True)
        )
        if out or not i
    ]
    rows.append(["New Long COVID cases", "", shown(remaining[-1])])
    caption = "Each person is counted once, at the first step that leaves them out."
    return Table(["Step", "Left out", "People"], rows, caption, strong=[0, len(rows) - 1])


def _cells(counts: pd.Series) -> list[str]:
    total = counts.sum()
    return [
        MASKED if hidden else f"{whole(count)} ({percent(count / total, 1)})" if total else "0"
        for count, hidden in zip(counts, hidden_parts(counts), strict=True)
    ]


def _series(totals: CohortTotals) -> Iterator[Block]:
    caption = (
        f"Each {period_name(totals.cohort.periods)}, rounded to the nearest 5. A gap is a masked or unknown "
        "count."
    )
    yield Plot(caption, [Line("Infections", totals.drawn("covid_cases"), GREY)], "Infections", height=160)
    cases = [
        Line("Broad definition", totals.drawn("long_covid"), BLUE),
        Line("First U09.9", totals.drawn(PASC_CASES), ORANGE),
    ]
    yield Plot(caption, cases, "New Long COVID cases")
    if totals.overall["long_covid"] > 0:
        groups = totals.below("long_covid")
        rows = list(zip(map(_label, groups.index), _cells(groups), strict=True))
        yield Table(
            ["First diagnosis", "Cases"],
            rows,
            "Each case stands in the group of its first diagnosis.",
            order="By name",
        )
    if totals.overall[PASC_CASES] > 0:
        yield (
            "The broad definition needs a recorded infection, so it falls when testing does. A first U09.9 "
            "code needs none. A rising share of those codes without an infection shows that infections are "
            "being missed."
        )
        yield Folded("First U09.9 codes without a recorded infection", [_unlinked(totals)])


def _unlinked(totals: CohortTotals) -> Table:
    listed = totals.is_known(UNLINKED) & (totals.by_period[PASC_CASES].fillna(0).cumsum() > 0)
    coded, rounded = totals.by_period[listed], totals.drawn(PASC_CASES)[listed]
    rows = []
    for (period, row), about in zip(coded.iterrows(), rounded, strict=True):
        masked = np.isnan(about) or is_small(row[UNLINKED]) or is_small(row[PASC_CASES] - row[UNLINKED])
        share = percent(row[UNLINKED] / row[PASC_CASES], 0) if row[PASC_CASES] > 0 else UNKNOWN
        rows.append(
            [period_label(period), MASKED if np.isnan(about) else whole(about), MASKED if masked else share]
        )
    headers = [period_name(totals.cohort.periods).capitalize(), "First codes", "No infection"]
    return Table(headers, rows, "Codes are rounded to the nearest 5.")


def _background(totals: CohortTotals) -> str:
    cohort, definition = totals.cohort, totals.cohort.rule.definition
    opening = "The broad definition also catches diagnoses that have nothing to do with COVID-19."
    if np.isnan(totals.overall["long_covid"]):
        return f"{opening} Their rate can't be counted from these codes."
    if not cohort.background.people:
        needed = definition.last_day + 1 + definition.lookback_days
        return f"{opening} Their rate is unknown here: nobody's records reach {needed} days before infection."
    if (rate := _background_rate(cohort)) is None:
        return f"{opening} Their rate rests on too few people here to be shown."
    text = (
        f"{opening} Applied to the year before their first infection, the same rule finds {percent(rate, 1)} "
        f"of the {whole(round(cohort.background.people, -1))} or so people whose records reach back far enough."
    )
    if delay := totals.delay:
        excess = 100 * (round(delay.share, 3) - round(rate, 3))
        text += (
            f" After infection it finds {percent(delay.share, 1)}, which is {fixed(abs(excess), 1)} points "
            f"{'more' if excess >= 0 else 'less'}. That is a rough guide to the excess: people also age, "
            "and an infection brings them to the doctor."
        )
    return text


def _characteristics(totals: CohortTotals) -> Table:
    parts = [part.sum() for part in totals.stretches.values()]
    rows = [["All infections", "", *(shown(part["covid_cases"]) for part in parts)]]
    for factor in totals.cohort.follow_up_by_stratum:
        levels = totals.below(f"covid_cases.{factor}")
        columns = [
            _cells(part[[f"covid_cases.{factor}.{level}" for level in levels.index]]) for part in parts
        ]
        found = [
            [_label(level), *cells]
            for (level, count), *cells in zip(levels.items(), *columns, strict=True)
            if count or MASKED in cells
        ]
        rows += [["" if i else _label(factor), *row] for i, row in enumerate(found)]
    spans = (
        f"{name}: infections {span_label(part.index[0], part.index[-1])}."
        for name, part in totals.stretches.items()
    )
    caption = (
        " ".join(spans)
        if len(parts) > 1
        else "The training or the test period has too few infections to show them apart."
    )
    return Table(["Factor", "Level", *totals.stretches], rows, caption, labels=2, strong=[0])


def _risks(totals: CohortTotals) -> Iterator[Block]:
    if not (delay := totals.delay):
        yield "There are too few cases to compare risks."
        return
    rows = []
    for factor, levels in totals.cohort.follow_up_by_stratum.items():
        infections = totals.below(f"covid_cases.{factor}")[list(levels)].to_numpy()
        cases = np.array([follow_up.cases for follow_up in levels.values()])
        # A share and its stratum's size would give back the number of cases.
        hidden = hidden_parts(infections) | hidden_parts(cases) | hidden_parts(infections - cases)
        found = []
        for (level, follow_up), masked in zip(levels.items(), hidden, strict=True):
            interval = _between(delay.stratum_delays[factor][level].intervals["share"])
            ours = [MASKED, ""] if masked else [percent(delay.strata[factor][level], 1), interval]
            published = percent(published_delay().strata.get(factor, {}).get(level, np.nan))
            if masked or follow_up.at_risk[0]:
                found.append([_label(level), *ours, published])
        rows += [["" if i else _label(factor), *row] for i, row in enumerate(found)]
    yield Table(
        ["Factor", "Level", "Diagnosed", "95% interval", "Bova et al."],
        rows,
        "The share of infections that lead to a diagnosis, allowing for unfinished follow-up. Factors are not "
        "adjusted for each other. Bova et al. studied US service members with a code list of their own.",
        labels=2,
    )


def _delay_plot(follow_up: FollowUp, delay: Delay) -> Plot:
    weeks = pd.Index((follow_up.first_day + np.arange(len(follow_up.diagnosed))) // 7)
    bars = np.arange(len(weeks)) // (
        7 * -(-weeks.nunique() // np.clip(follow_up.cases // CASES_PER_BAR, 4, MAX_BARS))
    )
    hidden = hidden_parts(np.bincount(bars, follow_up.diagnosed))[bars]
    observed = (
        pd.Series(np.diff(follow_up.observed(), prepend=0), weeks)
        .groupby(bars)
        .transform("mean")
        .mask(hidden)
    )
    fitted = pd.Series(delay.share * np.diff(follow_up.cdf(delay.shape, delay.scale)), weeks)
    return Plot(
        "The share of infections diagnosed each week. The observed share is Kaplan and Meier's, which allows for "
        "unfinished follow-up. A gap is a masked count.",
        [
            Line("Observed", 7 * observed[~weeks.duplicated()], GREY, "bars"),
            Line("Weibull fit", 7 * fitted.groupby(level=0).mean(), BLUE),
        ],
        number=lambda share: percent(share, 2),
        is_share=True,
        axis_name="Weeks since infection",
    )


def _delay(totals: CohortTotals) -> Iterator[Block]:
    if not (delay := totals.delay):
        yield "There are too few cases to show a delay."
        return
    yield _delay_plot(totals.cohort.follow_up, delay)
    rows = [
        [
            label,
            fixed(getattr(delay, name)),
            " to ".join(map(fixed, delay.intervals[name])),
            fixed(getattr(published_delay(), name)),
        ]
        for name, label in {"shape": "Shape", "scale": "Scale, months"}.items()
    ]
    yield Table(["Weibull", "Fitted", "95% interval", "Bova et al."], rows)


def _exclusions(totals: CohortTotals) -> Iterator[Block]:
    cohort, days = totals.cohort, totals.cohort.rule.definition.lookback_days
    rows = [
        [_label(tally.table), capitalised(tally.reason), shown(tally.count)]
        for tally in cohort.tallies
        if tally.reason != USED
    ]
    if rows:
        caption = "exclusions.csv has the exact counts, and rejected.csv the faulty rows' numbers."
        yield Table(["Table", "Reason", "Rows"], rows, caption, labels=2)
    short = totals.overall[SHORT_INFECTIONS]
    is_masked = hidden_parts([short, totals.overall["covid_cases"] - short]).any()
    items = [
        f"Infections with less than {days} days of records before them: {MASKED if is_masked else whole(short)}. "
        "They are counted, and flagged in counts.csv, since an old diagnosis may look new in them.",
    ]
    if cohort.left_out:
        items.append(f"The records cover {period_label(cohort.left_out)} only in part, so it is left out.")
    yield Bullets(items)


def _method(cohort: Cohort) -> Bullets:
    definition, codes = cohort.rule.definition, cohort.rule.codes
    groups = listing((_label(group).lower() for group in codes.groups), 12)
    return Bullets(
        [
            f"A case has a listed diagnosis {definition.first_day} to {definition.last_day} days after an "
            f"infection, and no code with the same first {definition.category_length} characters in the "
            f"{definition.lookback_days} days before that infection. A person is a case once.",
            *[
                f"It takes two codes, {definition.confirm_days} days apart or more, and the case is dated by "
                "the second."
            ]
            * bool(definition.confirm_days),
            "A diagnosis that is ruled out or suspected is ignored. A history of one counts in the look-back only.",
            f"Positive results up to {definition.episode_days} days apart are one infection.",
            f"The diagnostic groups are {groups}. "
            + (
                "Their codes are Longcast's own list, which is model-compiled from ICD-10-CM and not "
                "clinically validated."
                if codes.built_in
                else f"Their codes were given with {option('codes')}."
            ),
            f"Counts of 1 to {SMALL} are masked, and so are enough others that totals don't give them back.",
        ]
    )
