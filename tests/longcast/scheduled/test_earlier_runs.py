"""What a schedule learns from its own runs, and what it keeps from readers and hubs."""

import json

import numpy as np
import pandas as pd
import pytest

import longcast


def steady(months, level=300, locations=("all",)):
    dates = pd.date_range("2021-01-01", periods=months, freq="MS")
    random = np.random.default_rng(5)
    tables = (
        pd.DataFrame({"date": dates, "location": name, "long_covid": random.poisson(level, 40)[:months]})
        for name in locations
    )
    return pd.concat(tables, ignore_index=True)


def next_month(result):
    return result.table.query("target == 'incident' and horizon == 1")["median"].iloc[-1]


def test_a_newest_month_that_always_arrives_low_is_raised(site):
    for months in range(18, 25):
        counts = steady(months)
        counts.loc[months - 1, "long_covid"] = round(0.7 * counts["long_covid"].iloc[-1])
        result = site.run(counts["date"].iloc[-1] + pd.Timedelta(days=40), counts)
    assert result.problems == []
    assert next_month(result) == pytest.approx(300, rel=0.08)


def test_a_row_unchanged_since_mid_month_is_partial(site):
    counts = steady(24)
    counts.loc[23, "long_covid"] = 190
    site.run("2022-12-20", counts)
    assert next_month(site.run("2023-01-03")) == pytest.approx(300, rel=0.12)


def test_a_week_that_comes_in_revises_nothing(site):
    weeks = pd.date_range("2021-01-02", "2022-12-03", freq="W-SAT")
    admissions = pd.DataFrame(
        {"date": weeks, "admissions": np.random.default_rng(1).poisson(400, len(weeks))}
    )
    site.configure('driver = "admissions"', counts='counts = ["counts.csv", "admissions.csv"]')
    admissions[:-1].to_csv(site.folder / "admissions.csv", index=False)
    site.run("2022-12-02", steady(23))
    admissions.to_csv(site.folder / "admissions.csv", index=False)
    assert site.run("2022-12-05").problems == []
    assert site.table("revisions.csv").empty

    admissions.loc[50, "admissions"] += 70
    admissions.to_csv(site.folder / "admissions.csv", index=False)
    site.run("2022-12-06")
    revisions = site.table("revisions.csv")
    assert (revisions["now"] - revisions["was"]).tolist() == pytest.approx([70])


def test_what_changed_is_pinned_to_a_run_and_split_by_place(site):
    site.configure('model = "flat"')
    counts = steady(20, locations=["East", "West"])
    first = site.run("2022-07-05", counts.query("date < '2022-07'"))
    site.run("2022-08-05", counts.query("date < '2022-08'"))
    counts.loc[counts["location"].eq("West") & counts["date"].ge("2022-08"), "long_covid"] += 100
    site.configure('model = "flat"', "compare_with = 2022-07-20", "keep_runs = 1")
    last = site.run("2022-09-05", counts)

    changes = site.table("changes.csv").set_index("location")
    for column, result in (("last_run", first), ("this_run", last)):
        totals = result.table.query("target == 'total' and horizon == 6").set_index("location")["median"]
        assert changes[column].to_dict() == pytest.approx(totals.to_dict(), abs=0.01)
    assert changes.iloc[:, :-1].sum(axis=1).tolist() == pytest.approx(changes["this_run"].tolist(), abs=0.01)
    assert "since 5 July 2022" in site.page and "West moved most" in site.page
    assert site.names == ["2022-07-05", "2022-09-05"]
    with pytest.raises(longcast.InputError, match="no run of 2022-01"):
        site.run("2022-09-06", compare_with="2022-01")


def test_small_counts_from_records_stay_out_of_the_published_folder(site):
    site.configure('model = "flat"', "keep_runs = 1")
    counts = steady(20, 3, ["East", "West"]).assign(from_records=1)
    site.run("2022-08-05", counts.query("date < '2022-08'"))
    counts.loc[5, "long_covid"] += 1
    site.run("2022-09-05", counts)

    private = site.runs / "unmasked" / "2022-09-05"
    tables = {"counts.csv", "revisions.csv", "outcomes.csv", "rows.parquet"}
    assert tables < {path.name for path in private.iterdir()}
    assert not tables & {path.name for path in site.latest.rglob("*")}
    assert not any(path.stat().st_mode & 0o077 for path in (private.parent, private, *private.iterdir()))
    assert len(pd.read_csv(private / "revisions.csv")) == 1 and "The revisions" not in site.page
    assert list(private.parent.iterdir()) == [private]


def test_a_run_with_an_edited_file_is_kept(site):
    site.configure('model = "flat"', "keep_runs = 1")
    site.run("2022-04-05", "2022-03")
    with (site.latest / "forecast.csv").open("a") as file:
        file.write("\n")
    site.run("2022-05-05", "2022-04")
    site.run("2022-06-05", "2022-05")
    assert site.names == ["2022-04-05", "2022-06-05"]


@pytest.mark.parametrize("mishap", ["halved", "lost location", "stale"])
def test_a_broken_feed_leaves_the_hub_as_it_was(site, mishap):
    site.configure('model = "flat"', 'hub = "hub"')
    counts = steady(20, locations=["East", "North", "West"])
    assert site.run("2022-09-05", counts).problems == []
    before = {path: path.read_bytes() for path in (site.folder / "hub").rglob("*.csv")}
    broken = {
        "halved": counts.assign(long_covid=counts["long_covid"] // 2),
        "lost location": counts.query("location != 'North'"),
        "stale": counts,
    }
    result = site.run("2022-12-20" if mishap == "stale" else "2022-09-06", broken[mishap])
    assert result.is_new and any("Nothing was submitted" in problem for problem in result.problems)
    assert {path: path.read_bytes() for path in (site.folder / "hub").rglob("*.csv")} == before


def test_a_new_hub_can_be_scored_and_keeps_what_was_edited(tmp_path):
    counts, hub = steady(20, locations=["East", "West"]), tmp_path / "hub"
    made = longcast.forecast(counts, model="flat", origin="2022-05", horizon=2, hub=hub)
    scores = longcast.score(hub).scores.query("target == 'incident'")
    assert scores["n"].iloc[0] == 4

    made.submission_path.write_text("mine")
    (hub / "target-data" / "time-series.csv").write_text("mine")
    again = longcast.forecast(counts, model="flat", origin="2022-05", hub=hub)
    assert "Nothing was submitted" in again.problems[0]
    longcast.forecast(counts, model="flat", hub=hub)
    assert made.submission_path.read_text() == (hub / "target-data" / "time-series.csv").read_text() == "mine"


def test_a_rate_is_followed_without_a_total(site):
    site.configure('rate = "long_covid"', 'hub = "hub"')
    rates = steady(20, locations=["East", "West"]).eval("long_covid = long_covid / 47")
    site.run("2022-08-05", rates.query("date < '2022-08'"))
    assert site.run("2022-09-05", rates).problems == []
    (outcome,) = site.table("outcomes.csv").itertuples()
    assert outcome.observed == pytest.approx(rates.query("date > '2022-07'")["long_covid"].mean(), abs=0.001)
    tasks = json.loads((site.folder / "hub/hub-config/tasks.json").read_text())["rounds"][0]["model_tasks"]
    assert [task["task_ids"]["location"]["optional"] for task in tasks] == [["East", "West"]]


def test_flat_gives_away_no_small_last_count_from_records():
    def median(last):
        counts = steady(12, 4).assign(from_records=1)
        counts.loc[11, "long_covid"] = last
        return longcast.forecast(counts, model="flat").table["median"][0]

    assert median(2) == median(7) != median(12) == 12
