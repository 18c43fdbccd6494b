import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longcast._core.errors import InputError
from longcast._individual.severity.history import choose_history
from longcast._individual.severity.index import INDEXES, ITEMS
from longcast._individual.severity.narrative import narratives, terms
from longcast._individual.severity.tables import read_visits
from longcast._individual.severity.visits import paired, wearable_means
from longcast._individual.study import Study
from longcast.simulation.visits import simulate_visits

START = pd.Timestamp("2022-01-01")


def days(*offsets):
    return START + pd.to_timedelta(list(offsets), "D")


def visits(*offsets, scores=5):
    return pd.DataFrame({"person_id": "007", "date": days(*offsets), "pasc_score": scores})


def survey(*symptoms, day=0):
    return pd.DataFrame({"person_id": "007", "date": days(day)[0], "symptom": symptoms})


def read(year=2023, named=(), **tables):
    study = Study(tables)
    return read_visits(study, INDEXES[year], choose_history(study, named))[0], " ".join(study.notices.notes)


@pytest.mark.parametrize(
    ("symptoms", "in_2023", "in_2024"),
    [
        (ITEMS, 34, 30),
        (["none"], 0, 0),
        (["Loss of smell / altered smell", "ANOSMIA", "loss_of_taste"], 8, 7),
        (["PEM", "Brain_Fog", "Chest pain (sharp/aching/burning)"], 12, 10),
        (["Nausea / vomiting", "breathlessness", "headache", "back pain"], 1, 2),
    ],
)
def test_the_index_sums_each_item_once(symptoms, in_2023, in_2024):
    scores = [read(year, symptoms=survey(*symptoms))[0]["score"].item() for year in (2023, 2024)]
    assert scores == [in_2023, in_2024]


@pytest.mark.parametrize("symptom", ["brian fog", "severe fatigue", "fatigue; thirst", "cough (not sure)"])
def test_a_near_miss_does_not_lower_a_score_silently(symptom):
    with pytest.raises(InputError, match="resembles"):
        read(symptoms=survey(symptom))


@pytest.mark.parametrize(
    "rows",
    [
        survey("cough", "thirst", "pem").assign(Answer=["no", "yes", None]),
        survey("cough (no)", "thirst (yes)", "PEM: No", "brain fog - absent", "None of the above"),
    ],
)
def test_a_no_is_no_symptom(rows):
    found = read(symptoms=rows)[0]
    assert (found["score"].item(), found["symptoms"].item()) == (3, ("thirst",))


def test_a_blank_score_comes_from_that_weeks_survey_or_is_left_out():
    surveys = pd.concat([survey("thirst", day=93), survey("fatigue", day=192), survey("pem", day=201)])
    found, notes = read(visits=visits(0, 100, 200, scores=[9, None, None]), symptoms=surveys)
    assert found["score"].tolist() == [9, 3]
    assert found["symptoms"].tolist() == [None, ("thirst",)]
    assert "1 visits with neither" in notes


def test_symptom_columns_stand_for_a_survey():
    ticks = {item: [item in ("thirst", "brain fog"), None] for item in INDEXES[2023].points}
    table = visits(0, 90).drop(columns="pasc_score").assign(**ticks)
    assert read(visits=table)[0]["score"].tolist() == [6]
    with pytest.raises(InputError, match="none for thirst"):
        read(visits=table.drop(columns="thirst"))


def test_scores_of_another_version_are_summed_anew(cohort):
    found, notes = read(2024, **cohort)
    assert found["score"].equals(read(2024, symptoms=cohort["symptoms"])[0]["score"])
    assert "follows the 2023 index" in notes


@settings(max_examples=20)
@given(st.sets(st.integers(0, 400), min_size=1, max_size=8))
def test_pairs_match_a_plain_search(offsets):
    rows = visits(*sorted(offsets)).assign(score=1.0)
    expected = []
    for day in sorted(offsets):
        if gaps := [other - day for other in sorted(offsets) if 61 <= other - day <= 121]:
            expected.append(min(gaps, key=lambda gap: abs(gap - 91)))
    pairs = paired(rows)
    assert (pairs["next_date"] - pairs["date"]).dt.days.tolist() == expected


def test_wearable_means_match_a_plain_loop(cohort):
    daily, rows = cohort["daily"].sample(frac=0.4, random_state=0), cohort["visits"][:30]
    daily = pd.concat([daily, rows[["person_id", "date"]].assign(steps=1e6)])
    expected = []
    for person, day, _ in rows.values:
        steps = daily["steps"][(daily["person_id"] == person) & (day - daily["date"]).dt.days.between(1, 28)]
        expected.append(steps.mean() if len(steps) >= 7 else np.nan)
    assert 0 < np.isnan(expected).sum() < 30
    np.testing.assert_allclose(wearable_means(rows, daily)["steps"], expected)


def test_the_narrative_holds_what_was_known_and_nothing_else():
    person = {"person_id": ["007"], "name": "Ada", "long_covid": 1, "infection_date": "2021-07-01"}
    person |= {"Age": 61, "sex": "F", "menopause": "yes", "diabetes": "no", "asthma": "unknown", "dose": 2.5}
    other = {**person, "person_id": ["008"], "asthma": "no"}
    found, notes = read(
        named=["dose"],
        visits=visits(-100, 0, 90, scores=[9, 4, 30]),
        symptoms=survey("Fatigue", "brain fog", "Insomnia"),
        participants=pd.concat(map(pd.DataFrame, [person, other])),
        daily=pd.DataFrame({"person_id": "007", "date": days(*range(-10, 0)), "steps": [0, *[5449] * 9]}),
    )
    assert narratives(found)[1] == (
        "History: age 61, sex f, menopause, asthma unknown, dose 2.5. Months since infection 6. "
        "Earlier PASC score 9. Four-week means: steps 5400. Symptoms: brain fog, fatigue, insomnia. "
        "PASC score now 4."
    )
    assert "Not used: the participants' name" in notes


def test_numbers_are_named_by_what_they_measure():
    text = "Means: heart rate 61.5, fog."
    assert [(term, text[start:end]) for term, start, end in terms(text)] == [
        ("means", "Means"),
        ("heart", "heart"),
        ("rate", "rate"),
        ("heart rate #", "61.5"),
        ("fog", "fog"),
    ]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({}, "no visits table"),
        ({"visits": visits(0, 0, scores=[1, 2])}, "one person and day"),
        ({"visits": visits(0, scores=99)}, "from 0 to 34"),
        ({"visits": visits(0).drop(columns="pasc_score")}, "No visit .* has a score"),
        ({"visits": visits(0), "participants": pd.DataFrame({"person_id": ["7"]})}, "leading zeros"),
    ],
)
def test_bad_tables_are_refused(tables, message):
    with pytest.raises(InputError, match=message):
        read(**tables)


def test_the_simulated_link_flips_and_moves_the_last_visit_alone():
    plus, minus = (simulate_visits(3000, seed=2, menopause_link=link) for link in (0.4, -0.4))
    menopause = plus["participants"]["menopause"].to_numpy(bool)
    scores = [tables["visits"]["pasc_score"].to_numpy().reshape(-1, 3) for tables in (plus, minus)]
    gaps = [one[menopause, 2].mean() - one[~menopause, 2].mean() for one in scores]
    assert gaps[0] > 1 > -1 > gaps[1]
    assert (scores[0][:, :2] == scores[1][:, :2]).all()
    assert plus["daily"].equals(minus["daily"])
    assert menopause.mean() == pytest.approx(0.69, abs=0.03)
