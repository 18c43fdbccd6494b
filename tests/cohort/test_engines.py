"""PostgreSQL and Spark against DuckDB. .ci/services provides both."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import traceback
from urllib.parse import urlsplit

import duckdb
import ibis
import pandas as pd
import pytest

import longcast
from longcast._cohort.stores import without_password
from longcast._core.errors import InputError


@pytest.fixture(scope="module")
def records(edgy_records):
    """With text dates in two spellings, one fault of each kind, a negative result and a gap."""
    tables = edgy_records(seed=3)
    days = pd.date_range("2020-01-01", "2022-12-31")
    visits = pd.DataFrame({"person_id": "001", "date": days.date, "code": "Z23; R50.9 U07.1"})
    tables["diagnoses"] = pd.concat([tables["diagnoses"], visits]).loc[
        lambda rows: ~pd.to_datetime(rows["date"]).between("2021-09-01", "2021-12-31")
    ]
    tables["infections"]["result"] = ["negative", *["Positive"] * (len(tables["infections"]) - 1)]
    tables["diagnoses"]["status"] = [
        "ruled out" if i % 9 == 0 else None for i in range(len(tables["diagnoses"]))
    ]
    tables["diagnoses"]["certainty"] = "G"
    faulty = pd.DataFrame(
        {"person_id": ["001", "nobody"], "date": ["2021-02-30", "2021-03-01"], "code": "F32"}
    )
    diagnoses = tables["diagnoses"].assign(
        date=[f"{day:%d/%m/%Y} 9:30" for day in tables["diagnoses"]["date"]]
    )
    return tables | {"diagnoses": pd.concat([diagnoses, diagnoses[:1], faulty], ignore_index=True)}


@pytest.fixture
def unlocated_records(records):
    return records | {"people": records["people"].drop(columns="location")}


STRICT = {
    "confirm_days": 1,
    "codes": pd.DataFrame({"group": ["all", "exclusions"], "code": ["F00-R99", "Z00"]}),
}


def assert_same(records, tables, schema=None, **options):
    found, expected = longcast.cohort(records, schema=schema, **options), longcast.cohort(tables, **options)
    assert expected.counts["long_covid"].sum() > 0
    pd.testing.assert_frame_equal(found.counts, expected.counts)
    pd.testing.assert_frame_equal(found.exclusions, expected.exclusions)
    assert found.delay == expected.delay


def test_a_duckdb_file_counts_as_dataframes_do(omop_site, tmp_path):
    with duckdb.connect(tmp_path / "site.duckdb") as database:
        database.execute("CREATE SCHEMA CDM; CREATE SCHEMA Vocab")
        for name, table in omop_site.items():
            database.from_df(table).create(f"{'Vocab' if 'concept' in name else 'CDM'}.{name.upper()}")
    with pytest.raises(InputError, match="Choose from CDM and Vocab"):
        longcast.cohort(tmp_path / "site.duckdb", schema="omop")
    counts = longcast.cohort(tmp_path / "site.duckdb", schema="cdm", vocabulary_schema="VOCAB").counts
    assert counts[["covid_cases", "long_covid", "first_u099"]].sum().tolist() == [5, 3, 1]


@pytest.fixture
def postgres():
    if not (url := os.environ.get("LONGCAST_TEST_POSTGRES")):
        pytest.skip("LONGCAST_TEST_POSTGRES is not set")
    return url


@pytest.mark.parametrize("layout", ["records", "unlocated_records", "omop_site"])
def test_postgresql_counts_as_duckdb_does(postgres, layout, request):
    tables, schema = request.getfixturevalue(layout), f"Longcast_{secrets.token_hex(4)}"
    database = ibis.connect(postgres)
    database.raw_sql(f'CREATE SCHEMA "{schema}"')
    try:
        for name, table in tables.items():
            database.create_table(f"all_{name}", table, database=schema)
            database.raw_sql(f'CREATE MATERIALIZED VIEW "{schema}".{name} AS TABLE "{schema}".all_{name}')
        assert_same(postgres, tables, schema.upper(), **STRICT if layout == "unlocated_records" else {})
    finally:
        database.raw_sql(f'DROP SCHEMA "{schema}" CASCADE')
        database.disconnect()


def test_a_refused_login_does_not_show_the_password(postgres, cli, tmp_path):
    url = postgres.replace(urlsplit(postgres).password, "wrong-horse")
    finished = cli("cohort", url, "--out", tmp_path)
    assert finished.status == 2 and "authentication failed" in finished.err
    assert "wrong-horse" not in finished.out + finished.err


def test_spark_counts_as_duckdb_does(records, tmp_path, monkeypatch):
    if not os.environ.get("LONGCAST_TEST_SPARK"):
        pytest.importorskip("pyspark")
        if not shutil.which("java"):
            pytest.skip("Spark needs Java")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    # Most of a short run is spent compiling, so the quick compiler alone is faster.
    monkeypatch.setenv("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    for name, table in records.items():
        table.to_parquet(f"{name}.parquet")
    settings = {
        "master": "local[1]",
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
        "sql.shuffle.partitions": 1,
        "sql.adaptive.enabled": "false",
        "sql.codegen.wholeStage": "false",
    }
    options = "&".join(f"spark.{name}={value}" for name, value in settings.items())
    assert_same(f"pyspark://{tmp_path}?{options}", records, **STRICT)


SECRET_URLS = [
    "postgresql://me:horse@{place}/db",
    "postgresql://me:ho@rse/hor?se#horse@{place}/db",
    "postgresql://me@{place}/db?sslmode=disable&password=ho@rse",
    "postgresql://{place}/db?password=horse",
    *(f"postgresql://me@{{place}}/db{mark}password=horse" for mark in ("&", "/", " ", "#", ",", "%26")),
    "postgresql://{place}&password=ho@rse",
    "postgresql://{place}/db?password=ho&rse=1",
    "postgress://me:horse@{place}/db",
    "me:horse@{place}/db",
    "host={place} password=horse",
]


@pytest.mark.parametrize("url", SECRET_URLS)
def test_no_error_or_log_line_holds_a_password(url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = url.format(place=f"127.0.0.1:{closed.getsockname()[1]}")
        assert "rse" not in without_password(url)
        with pytest.raises(InputError) as refused:
            longcast.cohort(url)
    assert "rse" not in "".join(traceback.format_exception(refused.value, limit=0))


def test_a_folder_is_logged_as_it_is():
    assert without_password("exports/2022 records") == "exports/2022 records"
    assert without_password("postgresql://me:horse@db.example:5432/ehr") == "postgresql://db.example:5432/ehr"


STOPPED = """
import os, sys
from longcast._cohort.stores import open_store
with open_store(sys.argv[1]) as store:
    store.open("people", ["person_id"])
    (store.scratch / "spilled").write_text("as DuckDB does when memory is short")
    print(*os.listdir(store.scratch), flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_killed_run_leaves_no_copy_of_the_records(tmp_path):
    (tmp_path / "people.csv").write_text("person_id\nP1\n")
    (scratch := tmp_path / "scratch").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, environment = [sys.executable, "-c", STOPPED, tmp_path], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as run:
        assert run.stdout.readline() == "spilled\n"
        os.killpg(run.pid, signal.SIGKILL)
    deadline = time.monotonic() + 20
    while any(scratch.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(scratch.iterdir())
