from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from longcast._core.errors import InputError
from longcast._core.severity import read_severity_share
from longcast.reports.forecast.severity_share import severity_section
from longcast.reports.page import Report


def predictions(chances, **columns):
    ids = [f"person-{number}" for number in range(len(chances))]
    usual = {"threshold": 12, "target_date": "2022-06-01", "available_date": "2022-03-02"}
    return pd.DataFrame({"person_id": ids, "probability": chances, **usual, **columns})


def page(share):
    return Report("", "", [severity_section(share)]).html()


def test_equal_chances_give_the_binomial_interval():
    share = read_severity_share(predictions([0.3] * 400))
    assert (share.people, share.threshold, share.share) == (400, 12, pytest.approx(0.3))
    expected = np.array(stats.binom.interval(0.9, 400, 0.3)) / 400
    assert [share.lower_90, share.upper_90] == pytest.approx(expected, abs=0.003)


def test_the_size_of_the_validation_bounds_the_precision():
    share = read_severity_share(predictions([0.3] * 20_000, validation_people=500))
    half_width = 1.645 * np.sqrt(0.3 * 0.7 * (1 / 500 + 1 / 20_000))
    assert (share.upper_90 - share.lower_90) / 2 == pytest.approx(half_width, rel=0.06)


def test_each_person_counts_once_and_nothing_later_than_the_as_of_date():
    early = predictions([0.2] * 30)
    late = predictions([0.9] * 40, target_date="2022-09-01", available_date="2022-06-02")
    both = pd.concat([late, early], ignore_index=True)
    before = read_severity_share(both, date(2022, 6, 1))
    assert (before.share, before.people, before.not_yet_available) == (pytest.approx(0.2), 30, 10)
    assert before.upper_90 == read_severity_share(early).upper_90
    assert read_severity_share(both, date(2022, 6, 2)) == read_severity_share(late)


def test_row_order_changes_nothing():
    rows = predictions(np.random.default_rng(0).random(200), validation_people=300)
    assert read_severity_share(rows) == read_severity_share(rows.iloc[::-1])


@pytest.mark.parametrize(("people", "as_of"), [(9, None), (50, date(2021, 1, 1))])
def test_too_few_people_give_no_share(people, as_of):
    share = read_severity_share(predictions([0.37] * people), as_of)
    assert share.share is None
    assert "No share is given" in page(share)


def test_the_section_has_the_aggregates_and_no_identifier():
    html = page(read_severity_share(predictions([0.37] * 120, simulated=True)))
    assert all(text in html for text in ["37%", ">120<", "12 or more", "simulated people", "1 June 2022"])
    assert "person-" not in html


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (predictions([0.1, 37]), "probability must be between 0 and 1"),
        (predictions([0.1, 0.2], threshold=[11, 12]), "mixes the thresholds 11 and 12"),
        (predictions([0.1, 0.2], person_id="a"), "different predictions for one person"),
        (predictions([0.1]).drop(columns="probability"), "severity predict"),
    ],
)
def test_bad_tables_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read_severity_share(rows)
