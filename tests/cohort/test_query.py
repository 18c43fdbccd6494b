"""The query against a plain loop over people."""

from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import longcast
from longcast._cohort.definition import Definition

GROUPS = {"F32": "mental_health", "F41": "mental_health", "R060": "respiratory", "I49": "cardiac"}
GROUPS["G43"] = "neurological"
END = date(2022, 12, 31)


def group_of(code):
    return next((group for stem, group in GROUPS.items() if code.startswith(stem)), None)


def first_new_diagnosis(anchors, diagnoses, rule, until):
    found = [
        (day, (day - anchor).days, group_of(code))
        for anchor in anchors
        for day, code, _ in diagnoses
        if group_of(code)
        and rule.first_day <= (day - anchor).days <= rule.last_day
        and day <= until
        and not any(
            old[:3] == code[:3] and 1 <= (anchor - then).days <= rule.lookback_days
            for then, old, _ in diagnoses
        )
    ]
    return min(found, default=None)


def episodes_of(positives, rule):
    episodes, previous = {}, None
    for day, hospitalized in sorted(positives):
        began = day if previous is None or (day - previous).days > rule.episode_days else max(episodes)
        episodes[began], previous = episodes.get(began, False) or hospitalized, day
    return episodes


def age_group(born, day):
    if born is None:
        return "unknown"
    age = day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    limits = {20: "under_20", 35: "20_34", 40: "35_39", 45: "40_44", 200: "45_plus"}
    return next(name for limit, name in limits.items() if age < limit)


def events_of(person, positives, diagnoses, rule):
    """(day, series) for all that one person adds to the counts, and how each infection's follow-up ends."""
    episodes, until = episodes_of(positives, rule), min(person.end_date or END, END)
    counted = [day for day in episodes if person.start_date <= day <= until]
    case = first_new_diagnosis(counted, diagnoses, rule, until)
    for day in counted:
        short = (day - person.start_date).days < rule.lookback_days
        yield day, "covid_cases"
        if short:
            yield day, "short_lookback_infections"
        yield day, f"covid_cases.sex.{ {'female': 'female', 'M': 'male', None: 'unknown'}[person.sex] }"
        yield day, f"covid_cases.age_group.{age_group(person.birth_date, day)}"
        yield day, f"covid_cases.hospitalized.{'yes' if episodes[day] else 'no'}"
        yield day, f"covid_cases.reinfection.{'yes' if day > min(episodes) else 'no'}"
        reopens = [(later - day).days + rule.first_day - 1 for later in episodes if later > day]
        followed = min(rule.last_day, (until - day).days, *reopens)
        tied = case and case[0] - timedelta(case[1]) == day
        if tied:
            yield from ((case[0], name) for name in ["long_covid", f"long_covid.{case[2]}"])
            if short:
                yield case[0], "short_lookback_long_covid"
        yield ("diagnosed", case[1]) if tied and case[1] <= followed else ("censored", followed)
        if day == min(episodes) and (day - person.start_date).days >= rule.last_day + 1 + rule.lookback_days:
            before = first_new_diagnosis([day - timedelta(rule.last_day + 1)], diagnoses, rule, until)
            yield "background", bool(before)
    diagnoses = [row for row in diagnoses if row[1] != "U099" or row[0].year >= 2019]
    series = {"pasc_encounters": ["U099"], "covid_encounters": ["U071"], "cli_encounters": ["U071", "R0602"]}
    for name, codes in series.items():
        yield from {
            (day, name) for day, code, setting in diagnoses if code in codes and setting == "outpatient"
        }
    if coded := min((day for day, code, _ in diagnoses if code == "U099"), default=None):
        yield coded, "first_u099"
        if all(day > coded for day in episodes):
            yield coded, "first_u099_unlinked"


def by_loop(records, rule, period):
    positives, diagnoses = ({} for _ in range(2))
    for name, day, hospitalized in records["infections"].to_numpy():
        positives.setdefault(name, []).append((day, hospitalized))
    for name, day, code, setting in records["diagnoses"].to_numpy():
        diagnoses.setdefault(name, []).append((day, code.strip().upper().replace(".", ""), setting))
    counts, others = Counter(), Counter()
    for person in records["people"].itertuples():
        name = person.person_id
        for when, what in events_of(person, positives.get(name, []), diagnoses.get(name, []), rule):
            if isinstance(when, str):
                others[when, what] += 1
            elif when <= END:
                saturday = when + timedelta((5 - when.weekday()) % 7)
                counts[name, when.replace(day=1) if period == "month" else saturday, what] += 1
    return counts, others


@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@given(
    seed=st.integers(0, 1000),
    rule=st.builds(
        Definition,
        first_day=st.integers(0, 90),
        last_day=st.integers(90, 400),
        lookback_days=st.integers(1, 730),
        episode_days=st.integers(2, 120),
    ),
    period=st.sampled_from(["week", "month"]),
)
@example(seed=1, rule=Definition(), period="month")
def test_the_query_agrees_with_a_plain_loop(edgy_records, seed, rule, period):
    windows = (rule.first_day, rule.last_day, rule.lookback_days, rule.episode_days)
    records = edgy_records(seed, 300, *windows)
    shuffled = {name: table.sample(frac=1, random_state=seed) for name, table in records.items()}
    built = longcast.cohort(shuffled, period=period, through=END, **vars(rule)).cohort
    counts, others = by_loop(records, rule, period)

    found = built.counts.set_index(["location", "date"]).drop(columns="from_records").stack()
    start = built.periods[0].start_time.date()
    found = found.drop("population", level=2)
    assert {(place, day.date(), name): n for (place, day, name), n in found[found > 0].items()} == {
        key: n for key, n in counts.items() if key[1] >= start or "encounters" not in key[2]
    }
    days = range(rule.first_day, rule.last_day + 1)
    assert built.follow_up.diagnosed.tolist() == [others["diagnosed", day] for day in days]
    assert built.follow_up.censored.tolist() == [others["censored", day] for day in days]
    assert built.background.cases == others["background", True]
    assert built.background.people == others["background", True] + others["background", False]
    assert built.follow_up.diagnosed[0] > 0 and built.follow_up.diagnosed[-1] > 0


def test_days_28_and_364_count_and_days_27_and_365_do_not():
    gaps, infected = [27, 28, 364, 365], pd.Timestamp("2021-01-01")
    records = {
        "people": pd.DataFrame({"person_id": gaps, "location": gaps}),
        "infections": pd.DataFrame({"person_id": gaps, "date": infected}),
        "diagnoses": pd.DataFrame(
            {"person_id": gaps, "date": infected + pd.to_timedelta(gaps, "D"), "code": "F32"}
        ),
    }
    built = longcast.cohort(records, through=END)
    cases = built.counts.groupby("location")["long_covid"].sum()
    assert cases.to_dict() == {"27": 0, "28": 1, "364": 1, "365": 0}
    assert built.delay is None and "No delay" in built.problems[0]


def test_qualifiers_second_codes_and_exclusions():
    stories = {
        "twice": [(40, "F32", ""), (69, "F32", ""), (70, "F32.9", "")],
        "too close": [(40, "F32", ""), (69, "F32", "")],
        "two diagnoses": [(40, "F32", ""), (90, "F41", "")],
        "ruled out": [(40, "F32", ""), (90, "F32", "refuted")],
        "once suspected": [(-10, "F32", "suspected"), (40, "F32", ""), (100, "F32", "")],
        "has a history": [(-10, "F32 Z", ""), (40, "F32", ""), (100, "F32", "")],
        "excluded": [(-365, "G93.3", ""), (40, "F32 U09.9", ""), (100, "F32 U09.9", "")],
        "long ago": [(-366, "G93.3", ""), (40, "F32", ""), (100, "F32", "")],
        "coded": [(10, "U07.4", ""), (130, "U09", "")],
        "not infected": [],
    }
    infected = pd.Timestamp("2021-01-01")
    rows = [(name, infected + timedelta(day), *rest) for name, own in stories.items() for day, *rest in own]
    records = {
        "people": pd.DataFrame({"person_id": list(stories), "location": list(stories)}),
        "infections": pd.DataFrame(
            {"person_id": list(stories), "date": infected, "status": [*["Probable"] * 9, "Suspect"]}
        ),
        "diagnoses": pd.DataFrame(rows, columns=["person_id", "date", "code", "status"]),
    }
    codes = pd.DataFrame({"group": ["mind", "exclusions", "heart"], "code": ["F30-F48", "G93.3", "I49"]})
    result = longcast.cohort(records, codes=codes, confirm_days=30, through=END)
    months = {
        column: result.counts.query(f"{column} > 0").set_index("location")["date"].dt.month.to_dict()
        for column in ("long_covid", "first_u099")
    }
    assert months["long_covid"] == {"twice": 3, "once suspected": 4, "long ago": 4}
    assert months["first_u099"] == {"coded": 5, "excluded": 4}  # its look-back runs from the code
    assert list(vars(result.cohort.flow).values()) == [10, 9, 9, 5, 4, 3]
    assert result.exclusions.groupby("table")["rows"].sum().tolist() == [len(rows), 10]
    assert any("listed for heart." in banner for banner in result.report.banners)


def test_the_population_is_those_enrolled_and_an_earlier_delay_is_that_of_earlier_records(edgy_records):
    records, day = edgy_records(seed=2, people=400), date(2021, 12, 31)
    records["people"] = people = records["people"].drop(columns="location")
    result = longcast.cohort(records, through=END)
    assert result.counts["population"].tolist() == [
        sum(person.start_date <= last <= (person.end_date or END) for person in people.itertuples())
        for last in result.cohort.periods.end_time.date
    ]
    earlier = longcast.cohort(records, through=day).delay
    expected = [None, replace(earlier, strata={}, stratum_delays={})]
    assert result.delays_as_of([date(2020, 3, 1), day]) == expected
