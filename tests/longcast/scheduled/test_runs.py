import hashlib
import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import longcast
from longcast.api.run import run
from longcast.scheduled.stored import StoredRun

FORMAT_1 = Path(__file__).parent / "format-1"


def python(code, *arguments):
    return f"after = {json.dumps([sys.executable, '-S', '-c', code, *arguments])}"


def test_a_run_gives_the_numbers_of_forecast_and_records_its_inputs(site):
    result = site.run("2022-04-05", "2022-03")
    alone = longcast.forecast(site.folder / "counts.csv", as_of="2022-04-05")

    assert (result.is_new, result.problems, result.folder) == (True, [], site.runs / "2022-04-05")
    assert site.latest == result.folder
    pd.testing.assert_frame_equal(result.table, alone.table)
    record, content = site.record, (site.folder / "counts.csv").read_bytes()
    assert [file["sha256"] for file in record["inputs"]] == [hashlib.sha256(content).hexdigest()]
    assert (record["format_version"], record["seed"], record["settings"]["horizon"]) == (2, 2020, 6)
    assert record["versions"]["pandas"] == pd.__version__


def test_only_a_change_makes_a_new_run(site, tmp_path_factory):
    first = site.run("2022-04-05", "2022-03")
    site.configure("jobs = 1", "keep_runs = 9")
    assert not site.run("2022-04-29", "2022-03").is_new
    moved = shutil.copytree(site.folder, tmp_path_factory.mktemp("moved") / "job", symlinks=True)
    assert not run(moved / "run.toml", as_of="2022-04-29").is_new

    assert site.run("2022-04-30").is_new
    assert "Apr 2022 (estimate)" in site.page
    assert "That forecast has not changed" in site.page
    (site.latest / "quantiles.csv").unlink()
    assert site.run("2022-04-30").folder.name == "2022-04-30_2"
    assert (site.latest / "quantiles.csv").read_bytes() == (first.folder / "quantiles.csv").read_bytes()


def test_without_an_as_of_date_it_speaks_from_today(site):
    site.configure('model = "flat"')
    months = pd.period_range(end=pd.Period.now("M") - 1, periods=36).to_timestamp()
    counts = site.truth.assign(date=[*months, *months])
    assert "Stale data" in site.run(None, counts[counts["date"] < months[-2]]).problems[0]
    fresh, again = site.run(None, counts), site.run(None)
    assert (fresh.problems, again.is_new, fresh.folder.name[:7]) == ([], False, str(pd.Period.now("M")))
    assert site.table("outcomes.csv")["replay"].tolist() == [False, False]


def test_a_release_that_was_dated_ahead_counts_once_its_day_comes(site):
    releases = [
        site.through("2022-02").assign(as_of="2022-03-10"),
        site.through("2022-03").assign(as_of="2022-04-10"),
    ]
    assert "from March" in site.run("2022-04-05", pd.concat(releases)).headline
    assert not site.run("2022-04-09").is_new
    assert "from April" in site.run("2022-04-10").headline


def test_a_waiting_list_moves_on_at_the_middle_of_the_month(site):
    site.configure("slots = 100", "waiting = 50")
    site.run("2022-04-05", "2022-03")
    assert not site.run("2022-04-14").is_new
    assert site.run("2022-04-15").is_new
    assert site.table("forecast_capacity.csv")["target_end_date"].min() == "2022-05-31"


def test_a_dead_feed_is_not_hidden_by_being_unchanged(site, cli):
    site.deliver("2022-03")
    quiet = cli("run", site.run_file, "--as-of", "2022-05-15")
    assert (quiet.status, quiet.out, quiet.err) == (0, "", "")

    for day in ("2022-05-16", "2022-05-17"):
        late = cli("run", site.run_file, "--as-of", day)
        assert late.status == 3
        assert "long_covid runs to 31 March 2022, so it is 46 days old; the limit is 45" in late.err
        assert site.latest.name == "2022-05-16"
    assert "Stale data: COVID-19 cases" in site.banners


def test_each_series_has_its_own_limit_in_each_location(site):
    site.configure("max_age_days = { long_covid = 60, COVID_cases = 40 }")
    counts = site.through("2022-03")
    counts.loc[(counts["location"] == "Site 2") & (counts["date"] >= "2022-01"), "covid_cases"] = None
    (problem,) = site.run("2022-04-20", counts, check=True).problems
    assert "covid_cases in Site 2 runs to" in problem
    assert len(site.run("2022-05-20", "2022-03", check=True).problems) == 1
    assert not site.runs.exists()


def test_a_last_month_that_collapses_is_called_out_and_not_forecast_as_a_fall(site):
    before = site.run("2022-04-05", "2022-03").table.query("location == 'all'")["median"].iloc[1]
    counts = site.through("2022-04")
    counts.loc[counts["date"] == "2022-04", "long_covid"] //= 20
    result = site.run("2022-05-05", counts)

    assert "gap in reporting" in result.problems[0]
    assert "gap in reporting" in site.banners
    assert result.table.query("location == 'all'")["median"].iloc[0] == pytest.approx(before, rel=0.25)
    assert site.table("outcomes.csv").empty


def test_a_missing_location_stays_called_out_until_it_is_accepted(site):
    site.configure("keep_runs = 1")
    site.run("2022-04-05", "2022-03")
    for day, month in [("2022-05-05", "2022-04"), ("2022-06-05", "2022-05")]:
        result = site.run(day, site.through(month).query("location == 'Site 1'"))
        assert "no longer have Site 2" in result.problems[0]
    assert "no longer have Site 2" in site.banners
    assert site.table("outcomes.csv")["issued"].unique().tolist() == ["2022-05-05"]

    assert site.run("2022-06-05", accept_shrunk=True).problems == []
    assert site.names == ["2022-06-05_2"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda rows: rows.assign(long_covid=rows["long_covid"] // 2), "are 50% lower"),
        (lambda rows: rows[rows["date"] <= "2022-02"], "lacks values that it had in March 2022"),
        (lambda rows: rows[rows["date"] >= "2021-04"], "lacks values that it had from January 2020"),
        (lambda rows: rows.drop(columns="covid_cases"), "no longer have covid_cases"),
        (lambda rows: rows[rows["date"] >= "2020-02"], None),
    ],
)
def test_a_feed_is_held_against_the_last_run(site, damage, words):
    site.configure('model = "flat"')
    site.run("2022-04-05", "2022-03")
    problems = site.run("2022-04-06", damage(site.through("2022-03"))).problems
    assert words in problems[0] if words else problems == []


def test_a_failed_model_is_incomplete_also_when_nothing_has_changed(site):
    counts = site.through("2022-03")
    counts.loc[counts["location"] == "Site 2", "long_covid"] = None
    first, again = site.run("2022-04-05", counts), site.run("2022-04-06")
    assert "gave no forecast for Site 2" in first.problems[0]
    assert (again.is_new, again.problems) == (False, first.problems)


def test_after_gets_its_arguments_as_they_are_and_is_retried_until_it_works(site):
    code = (
        "import os, sys; open('mail/sent', 'a').write(repr([*sys.argv[1:], os.environ['LONGCAST_STATUS']]))"
    )
    site.configure(python(code, "{report}", "Re: {headline}; $(ls) ${HOME}", "user:hunter2"))
    failed = site.run("2022-04-05", "2022-03")
    assert "failed with status 1 (" in failed.problems[0]
    assert "FileNotFoundError" in failed.problems[0]
    assert "hunter2" not in f"{failed.problems} {site.record}"

    (site.folder / "mail").mkdir()
    assert [site.run("2022-04-06").problems for _ in range(2)] == [[], []]
    sent = [str(failed.report_path), f"Re: {failed.headline}; $(ls) ${{HOME}}", "user:hunter2", "ok"]
    assert (site.folder / "mail" / "sent").read_text() == repr(sent)

    site.configure(python("import time; time.sleep(60)"), "after_timeout_seconds = 1", 'model = "flat"')
    assert "was stopped after 1 second" in site.run("2022-04-07").problems[0]


def test_retention_deletes_only_our_own_untouched_runs(site):
    site.configure('model = "flat"')
    for day in (1, 2, 3):
        site.run(f"2022-04-0{day}", "2022-03", force=True)
    assert len(site.names) == 3
    shutil.copytree(site.runs / "2022-04-01", site.runs / "2021-01-01")
    (site.runs / "2021-01-02").mkdir()
    (site.runs / "2021-01-03").symlink_to("2022-04-02")
    (site.runs / "2022-04-02" / "minutes.docx").touch()
    site.configure('model = "flat"', "keep_runs = 1")
    site.run("2022-04-03")
    assert site.names == ["2021-01-01", "2021-01-02", "2021-01-03", "2022-04-02", "2022-04-03"]


def test_runs_are_not_mixed_up(site):
    site.run("2022-04-05", "2022-03")
    with pytest.raises(longcast.InputError, match="before the newest run"):
        site.run("2022-03-05")
    with pytest.raises(longcast.InputError, match="its own `out`"):
        run(shutil.copy(site.run_file, site.folder / "other.toml"))
    (site.folder / "counts.csv").write_text("<html>Service unavailable</html>")
    with pytest.raises(longcast.InputError, match=r"counts\.csv"):
        site.run("2022-05-05")
    assert site.names == [site.latest.name] == ["2022-04-05"]


def test_a_file_that_changes_during_the_run_is_refused(site):
    site.deliver("2022-03")
    with pytest.raises(longcast.InputError, match="changed during the run"):
        site.run("2022-04-05", announce=lambda step: site.deliver("2022-02"))
    assert site.names == []


def test_a_format_1_folder_still_opens_and_a_newer_one_is_refused(site):
    shutil.copytree(FORMAT_1, site.runs)
    stored = StoredRun.open(site.runs / "2020-09-05")
    counts = pd.read_csv(stored.folder / "counts.csv")
    assert stored.rows.query("series == 'long_covid'")["value"].tolist() == counts["long_covid"].tolist()

    september = {"date": "2020-09-01", "covid_cases": 9000, "long_covid": 4000}
    site.run("2020-10-05", pd.concat([counts.drop(columns="location"), pd.DataFrame([september])]))
    assert "The run of 5 September 2020 expected about" in site.page
    assert site.table("outcomes.csv")[["median", "observed"]].to_numpy().tolist() == [
        [round(stored.record["schedule"]["forecast"]["points"][0][2], 3), 4000]
    ]

    (site.latest / "run.json").write_text(json.dumps(site.record | {"format_version": 3}))
    with pytest.raises(longcast.InputError, match="format version 3"):
        site.run("2020-10-06")


def test_a_locations_age_counts_from_its_own_last_row(site):
    counts = site.through("2022-06")
    counts.loc[(counts["location"] == "Site 2") & (counts["date"] > "2022-04-30"), "covid_cases"] = None
    assert (
        "in Site 2 runs to 30 April 2022, so it is 66 days old" in site.run("2022-07-05", counts).problems[0]
    )


def test_a_clinic_that_reports_zeros_can_be_named_as_closed(site):
    counts = site.through("2022-06")
    counts.loc[(counts["location"] == "Site 2") & (counts["date"] > "2022-03-31"), "long_covid"] = 0
    assert any("`closed`" in problem for problem in site.run("2022-07-05", counts).problems)
    site.configure('closed = ["Site 2"]')
    result = site.run("2022-07-06")
    assert (result.problems, set(result.table["location"])) == ([], {"Site 1"})
