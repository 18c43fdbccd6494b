import numpy as np
import pandas as pd
import pytest

import longcast


def headline_figure(result):
    return int(result.headline.split()[2].replace(",", ""))


def median(counts, columns=slice(None), **options):
    return np.median(longcast.forecast(counts, **options).paths().iloc[:, columns].sum(axis=1))


def test_the_change_is_split_as_separate_forecasts_split_it(site):
    early = site.through("2022-03")
    # Downward, since the schedule would learn late reporting from a rise, and separate forecasts would not.
    early.loc[early["date"] >= "2022-02", "long_covid"] *= 1.15
    first, second = site.run("2022-04-05", early), site.run("2022-05-05", "2022-04")
    start, revised, new, window, end = site.bridge.values()

    assert (start, end) == (headline_figure(first), headline_figure(second))
    assert start + revised + new + window == end
    assert revised == pytest.approx(median(site.through("2022-03")) - median(early), abs=1000)
    assert revised < -5000
    with_april = median(site.through("2022-04"), slice(5)) - median(site.through("2022-03"), slice(1, 6))
    assert new == pytest.approx(with_april, abs=1000)
    assert "Dropping April 2022, adding October 2022" in site.bridge
    assert "New diagnoses: new counts for April 2022; 2 months revised, down by 13% in all." in site.page
    assert "COVID-19 cases: new counts for April 2022; nothing revised." in site.page
    assert (
        site.table("revisions.csv")["now"].tolist() == site.truth.loc[[25, 26, 61, 62], "long_covid"].tolist()
    )


def test_one_cause_alone_gets_the_whole_change(site):
    site.run("2022-04-05", "2022-03")
    counts = site.through("2022-04")
    counts.loc[counts["date"] == "2022-04", ["long_covid", "covid_cases"]] *= [np.nan, 3]
    site.run("2022-05-05", counts)
    start, revised, new, end = site.bridge.values()
    assert (revised, new) == (0, end - start)
    assert new > 0
    assert "New diagnoses: no new month" in site.page

    site.configure('model = "lagged-share"', "share = 0.05")
    site.run("2022-05-05")
    start, settings, revised, new, end = site.bridge.values()
    assert (settings, revised, new) == (end - start, 0, 0)
    assert "Changed settings (model and share)" in site.bridge


def test_the_last_forecast_is_made_again_exactly_from_releases_and_odd_names(site):
    def release(month):
        rows = site.through(month).replace({"Site 1": "=<b>", "Site 2": "NA"})
        rows.loc[rows["date"] == month, "long_covid"] *= 0.8
        return rows.assign(as_of=pd.Timestamp(month) + pd.Timedelta(days=33))

    site.run(
        "2022-04-05",
        pd.concat(map(release, ["2021-11", "2021-12", "2022-01", "2022-02", "2022-03", "2022-04"])),
    )
    site.configure('date = "date"')  # moves no number, but has the last forecast made again
    assert site.run("2022-05-05").problems == []
    assert len(site.bridge) == 5
    assert "New diagnoses, =&lt;b&gt;" in (site.latest / "report.html").read_text()


def test_issued_forecasts_are_checked_after_their_folders_have_gone(site):
    site.configure("keep_runs = 1", "horizon = 2", 'model = "flat"')
    issued = {}
    for month in range(1, 6):
        day = f"2022-0{month + 1}-05"
        issued[day] = site.run(day, f"2022-0{month}").table.query("location == 'all'")
    outcomes = site.table("outcomes.csv")
    happened = site.truth.groupby("date")["long_covid"].sum()

    assert site.names == ["2022-06-05"]
    assert outcomes["target"].value_counts().to_dict() == {"incident": 7, "total": 3}
    for row in outcomes.itertuples():
        said = issued[row.issued].query("target == @row.target and horizon == @row.horizon").iloc[0]
        assert (row.median, row.upper_90) == pytest.approx((said["median"], said["upper_90"]))
        assert (
            row.observed == happened[: row.target_end_date].iloc[-(2 if row.target == "total" else 1) :].sum()
        )
    single = outcomes.query("target == 'incident'")
    assert f"held the count in {len(single.query('lower_90 <= observed <= upper_90'))} of 7" in site.page


def test_runs_that_cannot_be_compared_say_so(site):
    site.configure('model = "flat"')
    site.run("2022-04-05", "2022-03")
    (site.latest / "rows.parquet").write_text("")
    site.run("2022-05-05", "2022-04")
    assert "counts of the run 2022-04-05 can’t be read" in site.page
    site.configure('model = "flat"', 'target = "covid_cases"')
    assert site.run("2022-05-05").problems == []
    assert "forecast another series" in site.page
