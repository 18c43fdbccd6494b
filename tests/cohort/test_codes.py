import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import longcast
from longcast._cohort.code_lists import read_codes
from longcast._cohort.codes import HISTORY, RULED_OUT, SUSPECTED, CodeStyle, plain_code, status_qualifiers
from longcast._cohort.strata import level_name
from longcast._core.errors import InputError


def own(*rows):
    return read_codes(pd.DataFrame(rows, columns=["Group", "Code"]))


def test_a_code_matches_all_below_it_and_the_most_specific_wins():
    codes = own(("Mental Health", "f3"), ("mood", "F32.*"), ("tired", "84229001"))
    found = [codes.group(code) for code in ("F329", "F33", "F41", "84229001", "842290011")]
    assert found == ["mood", "mental_health", None, "tired", None]
    assert not codes.built_in and codes.is_on("pasc_encounters", "U099")


def test_an_encounter_list_replaces_only_its_own():
    codes = own(("covid_encounters", "J12.82"))
    assert codes.is_on("covid_encounters", "J1282") and not codes.is_on("covid_encounters", "U071")
    assert codes.groups == ["cardiac", "mental_health", "neurological", "respiratory"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [([("a", "F30,F39")], "row 1: 'F30,F39' is not one code"), ([("a", "F32"), ("b", "f32")], "row 2.*both")],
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
    assert CodeStyle().codes_in(cell) == [(code, "") for code in codes]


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


@pytest.mark.parametrize(
    ("cell", "others", "expected"),
    [
        ("U09.9 A", [], [("U099", RULED_OUT)]),
        ("U09.9!G; F32.9 VL", [], [("U099", ""), ("F329", SUSPECTED)]),
        ("U099Z", [], [("U099", HISTORY)]),
        ("F32.A", ["G90.A", "S72.001G"], [("F32A", "")]),
        ("R51A", ["I10.90G"], [("R51", RULED_OUT)]),
        ("M25.5A", ["M25.5G", "M25.5H", "M25.5F"], [("M255A", "")]),
        ("I48.0 A fib", [], [("I480", "")]),
        ("r/o U09.9", [], [("U099", SUSPECTED)]),
        ("I10; U09.9, ruled out", [], [("I10", ""), ("U099", RULED_OUT)]),
        ("F32.9 History of depression", [], [("F329", HISTORY)]),
        ("R53.83 Fatigue with history of COVID-19", [], [("R5383", "")]),
        ("Z86.16 Personal history of COVID-19", [], [("Z8616", "")]),
        *((cell, [], [("U099", "")]) for cell in ("U07.4", "U074", "u09", "U09.-")),
        *((cell, [], [("1119303003", "")]) for cell in ("1119303003.0", "1.119303003E9")),
    ],
)
def test_a_cell_is_read_in_the_light_of_its_table(cell, others, expected):
    assert CodeStyle.of([cell, *others]).codes_in(cell) == expected


def test_an_a_in_a_status_is_ruled_out_only_among_letters_of_certainty():
    assert status_qualifiers(["A", "I", "Resolved"]) == {"A": "", "I": "", "Resolved": ""}
    stated = status_qualifiers(["A", "G", "entered-in-error", "Possible diagnosis of", "HISTORY_OF"])
    assert list(stated.values()) == [RULED_OUT, "", RULED_OUT, SUSPECTED, HISTORY]


def test_read_codes_differ_by_case_and_are_not_taken_for_icd_10():
    cells = ["XaJ2k", "XaJ2K", "Eu320", "EU32.", "Eu32.11", "R0021", "G43.."]
    codes = [CodeStyle.of(cells).codes_in(cell)[0].code for cell in cells]
    listed = own(("a", "XaJ2k"), ("b", "Eu32."), ("c", "EU32."), ("d", "R0021"))
    assert list(map(listed.group, codes)) == ["a", None, "b", "c", "b", "d", None]
    assert not any(map(read_codes().is_listed, codes))


ICD_CODES = st.from_regex(r"[F-H][0-9]{2}[0-9A]{0,2}", fullmatch=True)


@given(ICD_CODES, ICD_CODES, ICD_CODES)
def test_a_range_holds_the_codes_that_sort_between_its_ends(one, other, code):
    low, high = sorted([one, other])
    listed = own(("a", f"{low} - {high}"))
    for padded in (code.ljust(6, "0"), low.ljust(6, "0"), high.ljust(6, "9")):
        assert (listed.group(padded) == "a") == (low <= padded and padded[: len(high)] <= high)


def test_codes_and_narrow_ranges_are_cut_out_of_wide_ones():
    listed = own(("mind", "F00–F99"), ("mood", "F30-F39"), ("except", "F31"))
    assert [listed.group(code) for code in ("F200", "F32A", "F319", "G00")] == ["mind", "mood", None, None]
    assert [own(("except", "R07")).group(code) for code in ("R071", "R002")] == [None, "cardiac"]


@pytest.mark.parametrize(
    ("listed", "recorded"),
    [
        ("1325161000000100", "1325161000000102"),
        ("1325161000000102", "1325161000000100"),
        ("1325161000000102", "1.32516E+15"),
        ("1325161000000102", "1,32516E+15"),
        ("1.32516E+15", "1325161000000102"),
        ("138875005000001104", "1.388750050000011e+17"),
    ],
)
def test_a_code_that_a_spreadsheet_rounded_stops_the_run(listed, recorded):
    own(("a", "1325181000000106")).refuse_rounded([plain_code(recorded)])
    with pytest.raises(InputError, match="spreadsheet"):
        own(("a", listed)).refuse_rounded([plain_code(recorded)])
