"""Records inside PostgreSQL, Spark or a DuckDB file. No message from here holds a password."""

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import duckdb
import ibis
from ibis import BaseBackend, Table

from longcast._cohort.stores.base import RawTable, RecordStore, locate
from longcast._core.errors import InputError, listing, require
from longcast._core.tables.schema import header_key

CONNECT_SECONDS = 10
FORMS = "postgresql://user@host:5432/database, spark://host:7077, pyspark:///folder or duckdb:///file.duckdb"
_SECRET = r"[\w.]*(?:password|pwd|secret|token|key)[\w.]*"
_SETS_SECRET = r"(?:pass|pwd|secret|token|key)[\w.]{0,40}\s*(?:=|%3D)"
# Unlike Ibis's listing, these have PostgreSQL's materialized views, and work on DuckDB 2.
_LIST_TABLES = {
    "postgres": "SELECT nspname, relname, pg_table_is_visible(c.oid) FROM pg_class c "
    "JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'v', 'm', 'f', 'p')",
    "duckdb": "SELECT table_schema, table_name, table_schema = current_schema() FROM information_schema.tables",
}


def is_address(text: str) -> bool:
    # A mistyped URL must not be echoed back as a missing folder.
    looks_secret = re.search(rf"(?i):.*@|{_SETS_SECRET}", text) and not Path(text).is_dir()
    return bool("://" in text or text.endswith(".duckdb") or looks_secret)


@dataclass(frozen=True, repr=False)
class _Address:
    scheme: str  # empty if the URL can't be understood
    user: str
    password: str
    place: str
    options: dict[str, str]
    secrets: str  # the URL from its first secret option on

    @classmethod
    def parse(cls, url: str) -> "_Address":
        """Split a URL, lenient about a password's characters: a stricter parser would take them for the host."""
        match = re.fullmatch(
            rf"(?is)([\w+]+)://(?:([^:/?=]*)(?::((?:(?![?&;]{_SECRET}=).)*))?@)?([^?;]*)[?;]?(.*)", url
        )
        # A secret before the options begin, as after & in place of ?, would pass for a host or a database.
        if not match or re.search(rf"(?i){_SETS_SECRET}|[&#]", match[4]):
            return cls("duckdb" if re.fullmatch(r"[^@=]*\.duckdb", url) else "", "", "", url, {}, "")
        scheme, user, password, place, query = match.groups("")
        options = {unquote(key): unquote(value) for key, value in re.findall(r"([^&;=]+)=([^&;]*)", query)}
        secrets = [*re.split(rf"(?i){_SETS_SECRET}", query, maxsplit=1), ""][1]
        return cls(
            scheme.lower().partition("+")[0], unquote(user), unquote(password), place, options, secrets
        )

    @property
    def shown(self) -> str:
        # Whatever follows a colon and is no port may be a password whose host was left out.
        place = re.sub(r":(?!\d{1,5}(/|$)|[\\/]).*", "", self.place, flags=re.DOTALL)
        return f"{self.scheme}://{place}" if self.scheme else "the database"

    def scrubbed(self, text: str) -> str:
        # A password with an & in it runs on into what look like further options.
        hidden = [unquote(piece) for piece in re.split("[&;=]", self.secrets)]
        after_colon = self.place[len(self.shown.partition("://")[2]) + 1 :].split("/")
        for secret in sorted(filter(None, [self.password, *hidden, *after_colon]), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def without_password(records: str) -> str:
    """Return a folder as it is, and a URL without its user, password and options, fit for a log."""
    return _Address.parse(records).shown if is_address(records) else records


class DatabaseStore(RecordStore):
    def __init__(self, backend: BaseBackend, name: str, schema: str | None) -> None:
        super().__init__(backend, f"{name}, schema {schema}" if schema else name)
        self.database, self.schema = name, schema

    @cached_property
    def _tables(self) -> dict[str, tuple[str | None, str]]:
        """The schema and name of each table, as they are stored."""
        if self.backend.name not in _LIST_TABLES:
            return {
                header_key(name): (self.schema, name)
                for name in self.backend.list_tables(database=self.schema)
            }
        listed = self.backend.raw_sql(_LIST_TABLES[self.backend.name]).fetchall()
        schemas = {schema for schema, _, _ in listed}
        fitting = schemas & {self.schema} or {
            one for one in schemas if one.lower() == str(self.schema).lower()
        }
        if self.schema and len(fitting) != 1:
            raise InputError(
                f"{self.name}: that is not the name of one schema with tables. Choose from "
                f"{listing(sorted(schemas - {'pg_catalog', 'information_schema'}), 20)}."
            )
        return {
            header_key(name): (schema, name)
            for schema, name, is_default in listed
            if (schema in fitting if self.schema else is_default)
        }

    def has(self, table: str) -> bool:
        return header_key(table) in self._tables

    def in_schema(self, schema: str) -> RecordStore:
        return self.enter_context(DatabaseStore(self.backend, self.database, schema))

    def _table(self, schema: str | None, name: str) -> Table:
        return self.backend.table(name, database=schema)

    def open(
        self, table: str, required: Sequence[str], optional: Sequence[str] = (), others: bool = False
    ) -> RawTable:
        schema, stored_as = self._tables[header_key(table)]
        rows, name = self._table(schema, stored_as), f"table {stored_as}"
        comparable = [header for header, kind in rows.schema().items() if not _is_opaque(kind)]
        return RawTable(name, rows.select(**locate(comparable, required, optional, others, name)))

    def keep(self, rows: Table) -> Table:
        if self.backend.name == "pyspark":
            return self._checkpoint(rows)
        kept = super().keep(rows)
        if self.backend.name == "postgres":
            # Nothing else gathers statistics on a temporary table, and without them joins are planned badly.
            with self.backend.begin() as cursor:
                cursor.execute(f'ANALYZE "{kept.get_name()}"')
        return kept

    def _checkpoint(self, rows: Table) -> Table:
        """Keep rows on Spark and cut their lineage, which a cache would have every later query analyse again."""
        name = f"longcast_{uuid.uuid4().hex}"
        rows.limit(0).execute()  # sends Spark the lookup tables in it
        computed = self.backend.raw_sql(self.backend.compile(rows)).localCheckpoint()
        computed.createTempView(name)
        self.callback(computed.sparkSession.catalog.dropTempView, name)
        return self.backend.table(name)


def _is_opaque(kind: ibis.DataType) -> bool:
    return kind.is_nested() or kind.is_json() or kind.is_unknown()


class _SparkFolder(DatabaseStore):
    """A folder of Parquet tables that Spark reads for itself."""

    def __init__(self, backend: BaseBackend, name: str, folder: Path) -> None:
        super().__init__(backend, name, None)
        self._tables = {
            header_key(path.name.removesuffix(".parquet")): (None, str(path.resolve()))
            for path in folder.iterdir()
            if path.is_dir() or path.suffix == ".parquet"
        }

    def _table(self, schema: str | None, name: str) -> Table:
        return self.backend.read_parquet(name)


@contextmanager
def connect(url: str, schema: str | None) -> Iterator[RecordStore]:
    address = _Address.parse(url)
    if address.scheme not in _ENGINES:
        raise InputError(
            f"The records are neither a folder nor a URL that Longcast knows. Use {FORMS}. Options follow a ?, "
            "and are joined by &."
        )
    in_url = address.options.pop("schema", None)
    engine_errors: list[type[Exception]] = []
    try:
        with ExitStack() as closing:
            store = _ENGINES[address.scheme](address, schema or in_url, closing, engine_errors)
            yield closing.enter_context(store)
    except tuple(engine_errors) as error:
        lines = address.scrubbed(str(error)).strip().splitlines()[:2]
        failure = f"{address.shown} failed: {' '.join(' '.join(lines).split())[:400]}"
    else:
        return
    # Raised out here, so that the driver's own error, which may quote the URL, is not attached.
    raise InputError(
        f"{failure} Check the address and the login, and that it may read the tables and make temporary ones."
    )


def _postgres(
    address: _Address, schema: str | None, closing: ExitStack, errors: list[type[Exception]]
) -> RecordStore:
    psycopg = require("psycopg", extra="postgres")
    errors.append(psycopg.Error)
    login = {"user": address.user, "password": address.password}
    options = {"connect_timeout": CONNECT_SECONDS, **{k: v for k, v in login.items() if v}, **address.options}
    connection = psycopg.connect(f"postgresql://{address.place}", autocommit=True, **options)
    closing.callback(connection.close)
    return DatabaseStore(ibis.postgres.from_connection(connection), address.shown, schema)


def _spark(
    address: _Address, schema: str | None, closing: ExitStack, errors: list[type[Exception]]
) -> RecordStore:
    spark = require("pyspark.sql", extra="spark").SparkSession
    errors += [
        require("pyspark.errors", "spark").PySparkException,
        require("py4j.protocol", "spark").Py4JError,
    ]
    folder = Path(unquote(address.place)) if address.scheme == "pyspark" and address.place else None
    if folder and not folder.is_dir():
        raise InputError(f"{address.shown}: there is no such folder. Check the path.")
    master = {"spark.master": f"spark://{address.place}"} if address.scheme == "spark" else {}
    settings = {"spark.app.name": "longcast", "spark.ui.showConsoleProgress": "false", **master}
    borrowed = None
    with suppress(RuntimeError, *errors):  # there is none
        borrowed = spark.active()
    session = spark.builder.config(map=settings | address.options).getOrCreate()
    if session is not borrowed:
        closing.callback(session.stop)
    backend = ibis.pyspark.connect(session)
    return (
        _SparkFolder(backend, address.shown, folder)
        if folder
        else DatabaseStore(backend, address.shown, schema)
    )


def _duckdb(
    address: _Address, schema: str | None, closing: ExitStack, errors: list[type[Exception]]
) -> RecordStore:
    errors.append(duckdb.Error)
    connection = closing.enter_context(duckdb.connect(address.place, read_only=True))
    return DatabaseStore(ibis.duckdb.from_connection(connection), address.shown, schema)


_ENGINES: dict[str, Callable[[_Address, str | None, ExitStack, list[type[Exception]]], RecordStore]] = {
    **dict.fromkeys(["postgresql", "postgres"], _postgres),
    **dict.fromkeys(["spark", "pyspark"], _spark),
    "duckdb": _duckdb,
}
