"""Account for every row: find the faulty ones, say where they are, and stop if they are many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import ibis
import pandas as pd
from ibis import Table, _
from ibis.expr.types import BooleanValue, Value

from longcast._cohort import expressions
from longcast._cohort.definition import PANDEMIC, REINFECTION
from longcast._cohort.stores import FINGERPRINT, RawTable, RecordStore
from longcast._core.caller import option
from longcast._core.errors import InputError, listing
from longcast._core.options import ParseOptions
from longcast._core.tables import ROW

MAX_ROWS_LISTED = 10_000
NOT_ENROLLED = "outside the person's enrolment"
TOO_LATE = "after the last complete period"
REPEATED = "repeats an earlier row"
USED, UNLISTED, UNCODED = "used", "code on no list", "no ICD-10 code, and on no list"


@dataclass(frozen=True)
class Tally:
    """What became of some rows of a table. A fault has a `file`, and the first of its row numbers."""

    table: str
    reason: str
    count: int
    file: str = ""
    rows: Sequence[int] = ()

    def __str__(self) -> str:
        shown = f"{', first' if self.count > 5 else ''}: row {listing(self.rows[:5])}" if self.rows else ""
        return f"{self.reason} in {self.count:,} {'row' if self.count == 1 else 'rows'}{shown}"


class Audit:
    """Checks the tables of a store, and keeps the tally of their rows."""

    def __init__(self, store: RecordStore, parsing: ParseOptions, max_rejected: float) -> None:
        self.store = store
        self.parsing = parsing
        self.max_rejected = max_rejected
        self.tallies: list[Tally] = []

    def count(self, table: str, reason: str, count: int) -> None:
        if count:
            self.tallies.append(Tally(table, reason, int(count)))

    def people(self, table: str, raw: RawTable, dates: Sequence[str], wanted: Sequence[str]) -> Table:
        """Return one row a person, with `person_id` as text. An unreadable date is a fault, but the person stays."""
        dates = [name for name in dates if name in raw.rows.columns]
        rows = expressions.with_dates(raw.rows, dates, table, self.parsing, self.store.notes)
        rows = rows.mutate(person_id=expressions.trim(expressions.text(_whole(rows.person_id))).nullif(""))
        faults = {"blank person_id": rows.person_id.isnull()}
        for name in (name for name in dates if not raw.rows[name].type().is_temporal()):
            # Warehouses write an open end as the year 9999.
            filled = ~expressions.is_blank(rows[name]) & ~expressions.text(rows[name]).contains("9999")
            faults[f"unreadable {name} (taken as unknown)"] = filled & rows[expressions.parsed(name)].isnull()
        self._without(table, raw, rows, faults)
        rows = rows.filter(_.person_id.notnull())
        chosen = {name: name for name in ("person_id", *wanted, ROW) if name in rows.columns}
        chosen |= {name: expressions.parsed(name) for name in dates}
        people = self.store.keep(rows.select(**chosen))
        if (people.count() > people.person_id.nunique()).execute():
            people = self._without_repeats(table, raw, rows).select(**chosen)
            self._refuse_twins(raw, people)
            alike = people.group_by(*(name for name in chosen if name != ROW))
            people = self.store.keep(
                alike.aggregate(**{ROW: _[ROW].min()}) if ROW in chosen else people.distinct()
            )
        self._judge(table, raw)
        return people

    def events(
        self,
        table: str,
        raw: RawTable,
        people: Table,
        dated_by: str,
        *,
        needs: Sequence[str] = (),
        other_dates: Sequence[str] = (),
        of_covid: bool = False,
        result: str | None = None,
    ) -> Table:
        """Return the sound rows, with `person_id` as text and dates as dates."""
        dates = [dated_by, *(name for name in other_dates if name in raw.rows.columns)]
        rows = expressions.with_dates(raw.rows, dates, table, self.parsing, self.store.notes)
        rows = rows.mutate(person_id=expressions.text(_whole(rows.person_id)))

        def faults(rows: Table) -> dict[str, BooleanValue]:
            day = rows[expressions.parsed(dated_by)]
            return {
                "blank person_id": rows.person_id.fill_null("") == "",
                f"blank or unreadable {dated_by}": day.isnull(),
                **{f"blank {name}": expressions.text(rows[name]).fill_null("") == "" for name in needs},
                f"{dated_by} in the future": day > date.today(),
                **({f"{dated_by} before {PANDEMIC.year}": day < PANDEMIC} if of_covid else {}),
                **(
                    {f"{result} neither positive nor negative": expressions.result(rows[result]).isnull()}
                    if result
                    else {}
                ),
            }

        rows = self._without(table, raw, rows, faults(rows))
        rows = self._of_known_people(table, raw, rows, people)
        rows = self._without_repeats(table, raw, rows)
        self._judge(table, raw)
        return rows.mutate(**{name: rows[expressions.parsed(name)] for name in dates})

    def _fault(self, table: str, raw: RawTable, reason: str, rows: Table) -> bool:
        first = []
        if numbered := ROW in rows.columns:
            first = rows.select(ROW).order_by(ROW).limit(MAX_ROWS_LISTED).to_pandas()[ROW].tolist()
        count = len(first) if numbered and len(first) < MAX_ROWS_LISTED else int(rows.count().execute())
        if count:
            self.tallies.append(Tally(table, reason, count, raw.name, first))
        return count > 0

    def _without(self, table: str, raw: RawTable, rows: Table, faults: Mapping[str, BooleanValue]) -> Table:
        """Tally and drop the faulty rows. One with several faults counts under the first."""
        reason = ibis.cases(*((broken, name) for name, broken in faults.items()))
        faulty = rows.filter(ibis.or_(*faults.values())).select(*row_number(rows), reason=reason)
        found = set(faulty.select("reason").distinct().to_pandas()["reason"])
        for name in (name for name in faults if name in found):
            self._fault(table, raw, name, faulty.filter(faulty.reason == name))
        return rows.filter(reason.isnull()) if found else rows

    def _of_known_people(self, table: str, raw: RawTable, rows: Table, people: Table) -> Table:
        known = people.select("person_id")
        if not rows.anti_join(known, "person_id").limit(1).count().execute():
            return rows
        # Trimming costs more than the join, so it waits until an identifier fails to match.
        rows = rows.mutate(person_id=expressions.trim(rows.person_id))
        self._fault(table, raw, "unknown person", rows.anti_join(known, "person_id"))
        return rows.semi_join(known, "person_id").select(*rows.columns)

    def _without_repeats(self, table: str, raw: RawTable, rows: Table) -> Table:
        suspects, rest = rows, None
        if search := self.store.shared_fingerprints(raw):
            if not len(shared := search.result()):
                return rows
            twice = ibis.memtable(pd.DataFrame({FINGERPRINT: shared}))
            suspects = self.store.keep(rows.semi_join(twice, FINGERPRINT).select(*rows.columns))
            rest = rows.anti_join(twice, FINGERPRINT).select(*rows.columns)
        content = [name for name in raw.rows.columns if name not in (ROW, FINGERPRINT)]
        copy = ibis.row_number().over(group_by=content, order_by=row_number(rows) or "person_id")
        ranked = suspects.mutate(_copy=copy)
        if not self._fault(table, raw, REPEATED, ranked.filter(ranked["_copy"] > 0)):
            return rows
        firsts = ranked.filter(ranked["_copy"] == 0).drop("_copy")
        return firsts if rest is None else rest.union(firsts.cast(rest.schema()))

    def _refuse_twins(self, raw: RawTable, rows: Table) -> None:
        versions = rows.drop(*row_number(rows)).distinct().group_by("person_id").aggregate(n=ibis._.count())
        twins = versions.filter(versions.n > 1)
        if count := int(twins.count().execute()):
            where = ""
            if ROW in rows.columns:
                both = rows.semi_join(twins.order_by("person_id").limit(1), "person_id").select(ROW)
                where = f", as in row {listing(sorted(both.to_pandas()[ROW]), 4)}"
            raise InputError(
                f"{raw.name}: {count:,} person_id{' has' if count == 1 else 's have'} rows that disagree"
                f"{where}. Keep one row a person."
            )

    def _judge(self, table: str, raw: RawTable) -> None:
        ragged = raw.ragged
        for reason, count in ragged.counts.items():
            self.tallies.append(Tally(table, reason, count, raw.name, ragged.rows[reason]))
        faults = [tally for tally in self.tallies if tally.table == table and tally.file]
        faulty = sum(tally.count for tally in faults)
        if faulty and faulty > self.max_rejected * (
            total := int(raw.rows.count().execute()) + ragged.counts.total()
        ):
            raise InputError(
                f"{raw.name}: {min(faulty, total):,} of {total:,} rows are faulty, over the "
                f"{100 * self.max_rejected:g}% allowed ({'; '.join(map(str, faults))}). "
                f"Correct them, or raise {option('max_rejected')} to go on without them."
            )


def tally_infections(audit: Audit, infections: Table, end: int, episode_days: int) -> tuple[int, int]:
    """Tally the sound infections. Return how many people have one, and how many have one that counts."""
    is_used = _.enrolled & (_.day <= end)
    totals = (
        infections.aggregate(
            merged=(_.positives - 1).sum(),
            outside=_.count(where=~_.enrolled),
            late=_.count(where=_.enrolled & (_.day > end)),
            used=_.count(where=is_used),
            infected=_.count(where=_[REINFECTION] == 0),
            counted=_.person_id.nunique(where=is_used),
        )
        .to_pandas()
        .iloc[0]
    )
    if not totals["used"]:
        raise InputError(
            "No infection lies inside its person's enrolment and a complete period. "
            "Check the start and end dates of the people."
        )
    merged = f"same infection as a positive result up to {episode_days} days before"
    for name, reason in {"merged": merged, "outside": NOT_ENROLLED, "late": TOO_LATE, "used": USED}.items():
        audit.count("infections", reason, totals[name])
    return int(totals["infected"]), int(totals["counted"])


def tally_diagnoses(audit: Audit, listed: Table, classified: pd.DataFrame, end: int) -> int:
    """Tally the sound diagnoses. Return the day of the first U09.9, which may precede every infection."""
    totals = listed.aggregate(
        late=_.count(where=_.leads & (_.day > end)),
        kept=_.count(where=_.leads),
        first_pasc=_.day.min(where=_.pasc_encounters).fill_null(end),
    ).to_pandas()
    late, kept, first_pasc = totals.fillna(0).astype(int).iloc[0]
    counts = classified.groupby("fate")["rows"].sum().to_dict()
    misdated = counts.pop(USED, 0) - kept
    counts |= {f"post-COVID code dated before {PANDEMIC.year}": misdated, TOO_LATE: late, USED: kept - late}
    for reason, count in counts.items():
        audit.count("diagnoses", reason, count)
    return int(first_pasc)


def _whole(identifiers: Value) -> Value:
    return identifiers.try_cast("int64") if identifiers.type().is_floating() else identifiers


def row_number(rows: Table) -> list[str]:
    return [ROW] if ROW in rows.columns else []
