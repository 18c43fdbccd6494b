import re

import numpy as np
import pandas as pd
import pytest

from longcast.reports.page import Facts, Table, values_table
from longcast.reports.plots import Plot


def blocks(section, kind):
    return [block for block in section.blocks if isinstance(block, kind)]


def facts(result):
    return blocks(result.report.brief[0], Facts)[0].facts


def chart(result):
    """The main chart's folded values, by period and column."""
    table = values_table(blocks(result.report.brief[0], Plot)[0])
    return pd.DataFrame(table.rows, columns=table.headers).set_index(table.headers[0])


def number(text):
    return float(re.search(r"\d[\d,.]*\d|\d", text)[0].replace(",", ""))


def test_the_tiles_compare_the_headline_with_sums_of_the_input(clinics, forecast):
    counts = clinics({"A": 100, "B": 300})
    counts.loc[counts["date"] < "2022-07", "long_covid"] += 60
    result = forecast(counts)
    by_month, expected = counts.groupby("date")["long_covid"].sum(), number(result.headline)
    for fact, before in zip(
        facts(result), (by_month["2022-07":].sum(), by_month["2022-01":"2022-06"].sum()), strict=False
    ):
        assert f"against {before:,} in" in fact.meaning
        assert int(fact.value[:-1].replace("−", "-")) == round(100 * (expected / before - 1))
    assert result.headline.endswith(f" to {facts(result)[2].value}.")


def test_a_flat_late_reported_series_is_compared_with_its_nowcast(clinics, forecast):
    final = clinics({"A": 1000}).assign(long_covid=1000)
    releases = [
        final[:months].assign(
            as_of=final["date"][months - 1] + pd.Timedelta(days=32),
            long_covid=np.append(np.full(months - 2, 1000), [850, 500]),
        )
        for months in range(20, 31)
    ]
    result = forecast(pd.concat(releases))
    recent = facts(result)[0]
    assert number(recent.meaning) == pytest.approx(6000, rel=0.02)
    assert 25 <= number(recent.meaning.rpartition("more is")[2]) <= 75
    assert chart(result).loc["Dec 2022", "Recorded"] == "500"
    median = result.nowcast["median"].iloc[-1]
    assert number(chart(result).loc["Dec 2022", "With late reports"]) == pytest.approx(median, abs=5)
    fan = next(layer for layer in blocks(result.report.brief[0], Plot)[0].layers if layer.name == "Expected")
    assert fan.joined_to == pytest.approx(median, abs=0.01)


def test_a_new_clinic_does_not_cut_the_chart(clinics, forecast):
    counts = clinics({"Old": 100, "New": 100}, 40).query("location == 'Old' or date >= '2022-03'")
    result = forecast(counts)
    assert (
        chart(result)["Recorded"].tolist()[:40]
        == counts.groupby("date")["long_covid"].sum().astype(str).tolist()
    )
    assert "before New began" in facts(result)[1].meaning


def test_suppressed_cells_are_shown_as_ranges(clinics, forecast):
    counts = clinics({"A": 100, "B": 6}).astype({"long_covid": object})
    counts.loc[counts["location"] == "B", "long_covid"] = ["<11", 12] * 15
    result = forecast(counts)
    own, other = (next(one for one in result.report.sections if one.place == name) for name in "BA")
    assert "suppressed" in own.blocks[0]
    assert "suppressed" not in other.blocks[0]
    assert values_table(own.blocks[1]).rows[-8][:3] == ("Nov 2022", "", "<11")
    assert re.search(r"against \d+–\d+ in the last 6", facts(result)[0].meaning)


def test_the_brief_names_the_services_that_fall_short(board):
    section = board.report.brief[1]
    assert section.title == "16 of 24 services are likely to run short of slots"
    name, short_by = re.match(
        r"The largest gaps: (.+?) falls short from January 2023, by ([\d,]+) slots", section.blocks[0]
    ).groups()
    assert (name, number(short_by)) == ("Clinic 15", pytest.approx(8000, rel=0.03))
    assert blocks(section, Table)[0].rows[0][1:7] == [">95%"] * 6
    assert board.report.title == "Calder Valley · Clinic demand"


def test_every_place_and_region_is_reached_from_the_contents(board):
    page = board.report_path.read_text()
    links = re.findall(r'href="#(\w+)"', page[page.index("<nav") : page.index("</nav>")])
    assert set(links) == set(re.findall(r'<section id="(\w+)"', page))
    assert len([section for section in board.report.sections if section.place]) == 26
    clinic = next(section for section in board.report.sections if section.place == "Clinic 00")
    table = blocks(clinic, Table)[0]
    january = dict(zip(table.headers, table.rows[0], strict=True))
    assert (january["Slots"], number(january["Waiting"])) == ("500", pytest.approx(600, rel=0.05))
    assert f"<title>Jan 2023\nExpected: {january['Expected']}\n" in page
    assert "<script" not in page
    assert "<b>Community" not in page


def test_past_thirty_places_the_rest_go_beside_the_report(clinics, forecast, tmp_path):
    counts = clinics({f"P{i:02}": 50 + 20 * i for i in range(33)}, 5)
    slots = pd.DataFrame({"location": counts["location"].unique(), "slots": [1, *[10_000] * 32]})
    result = forecast(counts, capacity=slots, all_places=True, out=tmp_path)
    inside = {section.place for section in result.report.sections} - {""}
    beside = set(re.findall(r"<h2>(P\d\d):", (tmp_path / "report_places_1.html").read_text()))
    assert (len(inside), len(beside), len(inside | beside)) == (30, 3, 33)
    assert "P00" in inside
    assert 'href="report_places_1.html"' in result.report_path.read_text()


def test_page_one_has_no_column_name_or_option(clinics, forecast):
    counts = clinics({"A": 300, "B": 200}).rename(columns={"long_covid": "new_lc_pts"})
    result = forecast(counts, target="new_lc_pts", label="referrals")
    full = "The series new_lc_pts drops in A. If it has closed, name it with --closed."
    result.notices.banner(full)
    assert result.report.banners == ["Referrals drops in A."]
    assert full in result.report.html().partition("<nav")[2]


def test_a_forecast_that_looks_back_shows_what_happened(clinics, forecast):
    counts = clinics({"A": 100, "Later": 50}).query("location == 'A' or date >= '2022-08'")
    counts.loc[counts["date"] > "2022-04", "long_covid"] += 15
    result = forecast(counts, origin="2022-04")
    happened = counts.query("location == 'A' and '2022-05' <= date < '2022-11'")["long_covid"]
    assert result.report.brief[1].title == f"It then came to {happened.sum()}, above the 90% range"
    assert chart(result)["What then happened"].tolist()[-6:] == happened.astype(str).tolist()


def test_rates_keep_their_decimals_and_are_never_added_up(clinics, forecast):
    rates = clinics({"A": 5500, "B": 7200}).assign(prevalence=lambda rows: rows.pop("long_covid") / 1000)
    both = forecast(rates, target="prevalence")
    assert re.fullmatch(r"Expect prevalence .* June 2023 .* 5\.\d+ in A to 7\.\d+ in B\.", both.headline)
    one = forecast(rates.query("location == 'A'"), target="prevalence")
    assert re.match(r"Expect prevalence in A to be about 5\.\d+ in June 2023", one.headline)
    for result in (both, one):
        assert not re.search(">(Total|Together)<", result.report.html())


def test_a_level_is_summed_over_places_and_not_over_time(clinics, forecast):
    result = forecast(clinics({"A": 300, "B": 200}), level="long_covid", label="beds in use")
    assert number(result.headline.partition("about")[2]) == pytest.approx(500, rel=0.05)
    assert ">Total<" not in result.report.html()


def test_a_small_gap_or_an_incomplete_month_leaves_the_comparison(clinics, forecast):
    counts = clinics({"A": 1000, "B": 30})
    truth = counts.query("date >= '2022-07'")["long_covid"].sum()
    with_gap = facts(forecast(counts.drop(index=57)))[0].meaning
    assert with_gap.startswith("against about")
    assert number(with_gap) == pytest.approx(truth, rel=0.005)
    earlier = counts.query("'2022-06' <= date < '2022-12'")["long_covid"].sum()
    assert (
        f"against {earlier:,} in the 6 months to Nov 2022" in facts(forecast(counts, incomplete=1))[0].meaning
    )


def test_the_report_names_the_driver_that_carried_weight(clinics, forecast):
    counts, random = clinics({"A": 1}, 40), np.random.default_rng(2)
    admissions = random.lognormal(7, 0.6, 42).round()
    counts = counts.assign(
        long_covid=random.poisson(admissions[:-2] / 5),
        admissions=admissions[2:],
        noise=random.poisson(500, 40),
    )
    titles = [
        one.title for one in forecast(counts, model="default", driver=["noise", "admissions"]).report.sections
    ]
    assert "Admissions carried the most weight" in titles
    assert any(title.startswith("The delay from admissions") for title in titles)
