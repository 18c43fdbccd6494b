import pandas as pd
import pytest

import longcast
from longcast._cohort.codes import codes_in, read_codes
from longcast._cohort.strata import level_name
from longcast._core.errors import InputError


def own(*rows):
    return read_codes(pd.DataFrame(rows, columns=["Group", "Code"]))


def test_a_code_matches_all_below_it_and_the_most_specific_wins():
    codes = own(("Mental Health", "f3"), ("mood", "F32.*"), ("tired", "84229001"))
    found = [codes.group(code) for code in ("F329", "F33", "F41", "84229001", "842290011")]
    assert found == ["mood", "mental_health", None, "tired", None]
    assert not codes.built_in and codes.is_encounter("U099", "pasc_encounters")


def test_an_encounter_list_replaces_only_its_own():
    codes = own(("covid_encounters", "J12.82"))
    assert codes.is_encounter("J1282", "covid_encounters") and not codes.is_encounter(
        "U071", "covid_encounters"
    )
    assert codes.groups == ["cardiac", "mental_health", "neurological", "respiratory"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [([("a", "F30-F39")], "row 1: 'F30-F39' is not one code"), ([("a", "F32"), ("b", "f32")], "row 2.*both")],
)
def test_a_faulty_list_is_refused_with_its_row(rows, message):
    with pytest.raises(InputError, match=message):
        own(*rows)


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        *((f"I10{mark}r00.2", ["I10", "R002"]) for mark in (",", "; ", "|", " ", "/")),
        ("R00.2 Palpitations", ["R002"]),
        ("I10 - Hypertension, essential", ["I10"]),
        ("E53.8 Vitamin B12 deficiency", ["E538"]),
        ("I10 Hypertension; R42 Dizziness R00.2 Palpitations", ["I10", "R42", "R002"]),
        ("R00 2", ["R002"]),
        ("ICD10CM:U09.9", ["U099"]),
        ("ICD-10-CM F33, ICD-10-CM I10", ["F33", "I10"]),
        ("SNOMED:84229001 |Fatigue|", ["84229001"]),
        ("ICPC2:R06", ["ICPC2:R06"]),
    ],
)
def test_a_cell_gives_all_its_codes_and_nothing_else(cell, codes):
    assert codes_in(cell) == codes


@pytest.mark.parametrize("windows", [{"first_day": 400}, {"lookback_days": -1}, {"category_length": 0}])
def test_impossible_windows_are_refused(windows):
    with pytest.raises(InputError, match=next(iter(windows)).replace("_", "-")):
        longcast.cohort({}, **windows)


@pytest.mark.parametrize(
    ("factor", "written", "level"),
    [
        ("sex", " F ", "female"),
        ("sex", "U", "unknown"),
        ("sex", "Non-binary", "non_binary"),
        ("race_ethnicity", "Non-Hispanic Black", "black"),
        ("race_ethnicity", "White, not Hispanic", "white"),
        ("race_ethnicity", "Hispanic or Latino", "hispanic"),
        ("rank", "E-5", "enlisted"),
        ("rank", "O3", "officer"),
        ("hospitalized", "1", "yes"),
        ("blood", "A-", "a_minus"),
        ("blood", "A+", "a_plus"),
        ("conditions", "None", "none"),
        ("conditions", "N/A", "unknown"),
    ],
)
def test_levels_are_spelt_one_way(factor, written, level):
    assert level_name(factor, written) == level
