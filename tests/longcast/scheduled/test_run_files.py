import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import longcast
from longcast.api.run import init, run
from longcast.options.run_file import options_from
from longcast.options.scheduled import STEPS, ScheduleOptions
from longcast.output.folder import write_csv
from longcast.scheduled import steps

CONFIGS = Path(__file__).parents[3] / "configs"
SECRET_URL = "duckdb://planner:hunter2@"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Simulated records, a study and a risk model."""
    folder = tmp_path_factory.mktemp("world")
    longcast.simulate(out=folder, people=2000, wearers=30, tested=0, followed=120, routine_visits=1)
    longcast.risk_train(folder / "study", out=folder / "risk-model", jobs=1)
    return folder


def test_init_writes_a_file_that_checks_and_whose_every_line_can_be_used(site, cli, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.deliver("2022-03")
    assert cli("init", "jobs/north.toml", "--counts", "counts.csv").status == 0
    text = Path("jobs/north.toml").read_text()
    assert tomllib.loads(text).items() >= {"counts": ["../counts.csv"], "out": "north-runs"}.items()
    assert cli("run", "jobs/north.toml", "--check", "--as-of", "2022-04-05").status == 0
    assert cli("run", "jobs/north.toml", "--check").status == 3
    assert "exists already" in cli("init", "jobs/north.toml").err

    Path("all.toml").write_text(re.sub(r"(?m)^# (\w+ = |\[)", r"\1", text))
    settings, _ = options_from(ScheduleOptions, {"config": "all.toml"})
    assert settings.keep_runs == 24
    assert all(steps.arguments(step, settings, "all.toml") for step in STEPS)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('as_of = "2022-04-05"', "hide stale data"),
        ("horizn = 3", "Did you mean 'horizon'?"),
        ("max_age_days = { long_covd = 9 }", "Did you mean 'long_covid'?"),
        ('max_age_days = "a month"', "must be a whole number"),
        ("keep_runs = 0", "`keep_runs` is 0"),
        ("keep_runs = true", "not a switch"),
        ('after = "mail -s Forecast"', "one item for each argument"),
        ('after = ["cp", "{reprot}"]', "Did you mean 'report'?"),
        ('after = ["./mail-it"]', "no program"),
        ('origin = "2022-01"', "pass --as-of"),
        ('model = "defualt"', "Did you mean 'default'?"),
        ("waiting = 5", "needs `slots`"),
        ('risk = "risk.csv"', "does not exist"),
        ("[cohort]\nfirst_day = 9", "needs `records`"),
        ('records = "."\n[cohort]\nfrist_day = 9', "Did you mean 'first_day'?"),
        ('records = "."\n[cohort]\nhorizon = 9', "Move it above"),
        ('records = "."', "no table named people"),
        ('[risk_predict]\nstudy = "."', "lacks `model`"),
        ('records = "planner:hunter2@host/records"', "don't exist"),
        (f'records = ["{SECRET_URL}"]', "must be a path"),
        (f'risk = "{SECRET_URL}"', "must be a path"),
    ],
)
def test_a_faulty_run_file_names_the_remedy(site, cli, lines, words):
    site.deliver("2022-03")
    site.configure(lines)
    done = cli("run", site.run_file, "--check")
    assert done.status == 2
    assert words in done.err
    assert "hunter2" not in done.err


def test_one_file_serves_forecast_and_backtest_too(site):
    site.configure("horizon = 2", "keep_runs = 3", 'after = ["true"]', "step = 9", 'model = "flat"')
    result, out = site.run("2022-04-05", "2022-03"), site.folder / "other"
    pd.testing.assert_frame_equal(longcast.forecast(config=site.run_file, out=out).table, result.table)
    longcast.backtest(config=site.run_file, out=out)
    assert pd.read_csv(out / "quantiles.csv")["horizon"].max() == 2


def test_the_ready_chain_from_records_and_wearers(site, world):
    study = shutil.copytree(world / "study", site.folder / "study")
    for name in ("records", "risk-model"):
        (site.folder / name).symlink_to(world / name)
    ready = (CONFIGS / "records.toml").read_text().replace("records-runs", "runs")
    site.run_file.write_text(f'decimal = "comma"\nmax_age_days = 400\n{ready}')
    assert site.run("2023-01-05").problems == []
    private = site.runs / "person-level"
    risk = pd.read_csv(private / "risk_predict" / "risk.csv", dtype={"person_id": str})
    unmasked = site.runs / "unmasked" / site.latest.name / "cohort"
    apart = longcast.forecast(
        unmasked / "counts.csv",
        delay=unmasked / "delay.json",
        risk=risk,
        as_of="2023-01-05",
    )
    pd.testing.assert_frame_equal(site.run("2023-01-05").table, apart.table)
    assert "These data are simulated" in site.banners
    assert (
        private.stat().st_mode & 0o077 == (private / "risk_predict" / "risk.csv").stat().st_mode & 0o077 == 0
    )
    assert not {"risk.csv", "rejected.csv"} & {path.name for path in site.latest.rglob("*")}
    assert not any(person in site.page for person in risk["person_id"])

    (study / "participants.parquet").unlink()
    (study / "participants.csv").write_text("person_id,infection_date\nP1,Jane Roe\n")
    begun = []
    broken = site.run("2023-01-06", announce=begun.append)
    assert begun == ["Predicting the wearers’ risks", "Forecasting"]
    assert "goes without risk predictions" in site.banners
    assert "Jane Roe" in (private / "risk_predict" / "error.txt").read_text()
    assert "Jane Roe" not in f"{broken.problems} {site.page} {site.record}"
    assert not site.run("2023-01-07").is_new


def test_exports_and_visits_become_risks_and_severity(site, world):
    for name in ("study", "exports"):
        (site.folder / name).mkdir()
    shutil.copy(world / "study" / "participants.parquet", site.folder / "study")
    people = pd.read_parquet(world / "study" / "participants.parquet")["person_id"][:3]
    for name, column in [("heart_rate", "heartrate"), ("steps", "steps")]:
        rows = pd.read_parquet(world / "study" / f"{name}.parquet").query("person_id in @people")
        rows.set_axis(["person_id", "datetime", column], axis=1).to_parquet(
            site.folder / "exports" / f"{name}.parquet"
        )
    (site.folder / "exports" / "P9.xml").write_text("<HealthData><Rec")
    longcast.severity_train(world / "severity", out=site.folder / "severity-model", backbone="none")
    site.configure(
        'model = "flat"',
        "max_age_days = 2000",
        '[wearables]\nexport = "exports"',
        f'[risk_predict]\nstudy = "study"\nmodel = "{world}/risk-model"',
        f'[severity_predict]\nstudy = "{world}/severity"\nmodel = "severity-model"',
    )
    (problem,) = site.run("2026-01-05", site.truth).problems

    assert problem.startswith("1 of the wearers’ exports or files could not be read")
    risk = pd.read_csv(site.runs / "person-level" / "risk_predict" / "risk.csv", dtype=str)
    assert len(risk) and set(risk["person_id"]) <= set(people)
    assert [age["series"] for age in site.record["ages"]][2:] == ["risk", "severity"]
    assert "Severity among the people scored" in site.page


def test_a_database_is_asked_each_time_and_its_password_is_kept_nowhere(site, world):
    import duckdb

    database = site.folder / "records.duckdb"
    with duckdb.connect(database) as connection:
        for table in ("people", "infections", "diagnoses"):
            connection.read_parquet(str(world / "records" / f"{table}.parquet")).create(table)
    site.configure(counts=f'records = "{SECRET_URL}{database}"')
    first, again = site.run("2023-01-05"), site.run("2023-01-06")

    assert (first.is_new, again.is_new) == (True, False)
    assert site.record["settings"]["records"] == f"duckdb://{database}"
    assert not [path for path in site.runs.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    alone = longcast.forecast(config=site.run_file, as_of="2023-01-05", out=site.folder / "other")
    pd.testing.assert_frame_equal(alone.table, first.table)


@pytest.mark.parametrize(
    "config",
    [path for path in sorted(CONFIGS.glob("*.toml")) if path.stem not in ("compare", "records")],
    ids=lambda path: path.stem,
)
def test_each_ready_run_file_for_counts_runs(site, config):
    site.deliver(
        site.through("2022-12").eval("admissions = covid_cases // 20").eval("wastewater = covid_cases / 77")
    )
    weeks = pd.DataFrame({"date": pd.date_range(end="2022-12-31", periods=80, freq="W-SAT")})
    write_csv(
        weeks.assign(admissions=900 + weeks.index % 9, long_covid=50 + weeks.index % 7),
        site.folder / "weekly.csv",
    )
    (site.folder / "capacity.csv").write_text("location,slots,waiting\nSite 1,300,20\nSite 2,200,0\n")
    result = run(shutil.copy(config, site.folder), as_of="2023-01-05")
    assert result.problems == []
    assert result.table["median"].min() > 0


def test_init_keeps_a_database_url_private(tmp_path):
    path = init(tmp_path / "run.toml", records=f"{SECRET_URL}/records.duckdb")
    assert path.stat().st_mode & 0o077 == 0
    assert tomllib.loads(path.read_text()).keys() == {"records", "out"}


def test_init_settles_the_reading_and_a_wildcard_takes_in_a_new_year(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.run_file.unlink()
    names = {"date": "Month", "location": "Clinic", "long_covid": "New patients", "covid_cases": "Admissions"}
    for year in (2020, 2021):
        site.truth[site.truth["date"].dt.year == year].rename(columns=names).to_csv(
            f"y{year}.csv", index=False
        )
    init(counts="y*.csv")
    first = site.run("2022-01-05")
    tidy = longcast.forecast(site.through("2021-12"), as_of="2022-01-05")
    pd.testing.assert_frame_equal(first.table, tidy.table)

    site.truth.query("'2021-12' < date < '2022-02'").rename(columns=names).to_csv("y2022.csv", index=False)
    assert site.run("2022-02-05").table["target_end_date"].min() == pd.Timestamp("2022-02-28")
