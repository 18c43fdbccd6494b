"""What OMOP's concepts mean, from as much of the site's own vocabulary as it keeps."""

from collections.abc import Iterable
from functools import cached_property

import ibis
import pandas as pd
from ibis import Table, _

from longcast._cohort import expressions
from longcast._cohort.code_lists import CodeList
from longcast._cohort.codes import Coded, CodeStyle, is_icd_10, plain_code
from longcast._cohort.records import with_statuses
from longcast._cohort.stores import RecordStore

COVID_19, POST_COVID, SPECIMEN_COLLECTION, SARS_COV_2_TESTS = 37311061, 705076, 704057, 756055
FIXED_CODES = {COVID_19: "U071", POST_COVID: "U099"}
ICD_VOCABULARIES = ("ICD10CM", "ICD10")
CONDITION_KEYS = ("concept", "source_concept", "source_value", "status_concept", "status")
# Known by number, for sites that keep no vocabulary.
PCR_TEST, VIRUS_DETECTED = 706163, 37310282
STATUS_NAMES = {32899: "preliminary", 4033240: "preliminary", 4188893: "history of"}

_VIRUS = (
    "sars-cov-2|covid-19|2019.(ncov|novel coronavirus)|(sars|severe acute respiratory syndrome).coronavirus.2"
)
_ANTIBODY = "antibod|immunoglobulin|(^|[^a-z])(ab|igg|igm|iga)([^a-z]|$)"
_DETECTED, _NOT_DETECTED = "detected|positive", "not detected|undetected|negative|indeterminate|inconclusive"
_CURRENT_INFECTION = "antigen|nucleic acid|(^|[^a-z])(rna|naa|pcr|ag)([^a-z]|$)"


def _ids(values: Iterable[int], name: str) -> Table:
    return ibis.memtable(pd.DataFrame({name: sorted(set(values))}, dtype="int64"), schema={name: "int64"})


class Vocabulary:
    def __init__(self, store: RecordStore) -> None:
        self.store = store

    def _table(self, name: str, numbers: dict[str, str], texts: dict[str, str]) -> Table:
        """Return some columns of a table, without any rows if the site lacks it."""
        if not self.store.has(name):
            return self.store.no_rows(dict.fromkeys(numbers, "int64") | dict.fromkeys(texts, "string"))
        rows = self.store.open(name, [*numbers.values(), *texts.values()]).rows
        return rows.select(
            **{ours: expressions.number(rows[theirs]) for ours, theirs in numbers.items()},
            **{ours: expressions.text(rows[theirs]) for ours, theirs in texts.items()},
        )

    @cached_property
    def _concepts(self) -> Table:
        texts = {"name": "concept_name", "vocabulary": "vocabulary_id", "code": "concept_code"}
        return self._table("concept", {"concept": "concept_id"}, {**texts, "domain": "domain_id"})

    @cached_property
    def _ancestors(self) -> Table:
        numbers = {"ancestor": "ancestor_concept_id", "concept": "descendant_concept_id"}
        return self._table("concept_ancestor", {**numbers, "steps": "min_levels_of_separation"}, {})

    def _below(self, ancestor: int) -> set[int]:
        return {
            ancestor,
            *self._ancestors.filter(_.ancestor == ancestor).select("concept").to_pandas()["concept"],
        }

    @cached_property
    def _about_the_virus(self) -> pd.DataFrame:
        return self._concepts.mutate(name=_["name"].lower()).filter(_["name"].re_search(_VIRUS)).to_pandas()

    def covid_conditions(self) -> set[int]:
        return self._below(COVID_19) - {POST_COVID}

    def covid_tests(self) -> tuple[set[int], set[int]]:
        """Return the tests for a current infection, and those whose concept itself says that it was found.

        Their names serve where the site keeps no hierarchy.
        """
        named = self._about_the_virus.query("domain == 'Measurement'")

        def matching(pattern: str) -> set[int]:
            return set(named["concept"][named["name"].str.count(pattern) > 0])

        found = (matching(_DETECTED) | {VIRUS_DETECTED}) - matching(f"{_NOT_DETECTED}|{_ANTIBODY}")
        tests = self._below(SARS_COV_2_TESTS) | matching(_CURRENT_INFECTION) | {PCR_TEST}
        return (tests - matching(_ANTIBODY)) | found, found

    def covid_vaccines(self) -> set[int]:
        named = self._about_the_virus.query("domain == 'Drug'")
        return set(named["concept"][(named["vocabulary"] == "CVX") | named["name"].str.contains("vaccine")])

    def meanings(self, conditions: pd.DataFrame, codes: CodeList) -> list[list[Coded]]:
        """Return the codes of each distinct condition: as the source wrote it, or else by its concept."""
        used = _ids([*conditions["source_concept"], *conditions["status_concept"]], "concept")
        named = self._concepts.semi_join(used, "concept").to_pandas().set_index("concept")
        by_source = named["code"][named["vocabulary"].isin(ICD_VOCABULARIES)].map(plain_code).to_dict()
        by_concept = self._mapped_back(conditions["concept"], codes) | FIXED_CODES
        style = CodeStyle.of(conditions["source_value"])

        def meaning(concept: int, source_concept: int, source_value: str) -> list[Coded]:
            written = style.codes_in(source_value)
            is_known = any(is_icd_10(one.code) or codes.is_listed(one.code) for one in written)
            code = by_source.get(source_concept, None if is_known else by_concept.get(concept))
            return [Coded(code, written[0].qualifier)] if code else written

        statuses = conditions["status_concept"].map(named["name"].to_dict() | STATUS_NAMES | {0: ""})
        return with_statuses(
            (meaning(*keys) for keys in conditions[list(CONDITION_KEYS[:3])].itertuples(index=False)),
            statuses.fillna("").astype(str) + " ; " + conditions["status"],
        )

    def _mapped_back(self, concepts: Iterable[int], codes: CodeList) -> dict[int, str]:
        """Return an ICD-10 code that maps to each standard concept, or else to its nearest ancestor that has one."""
        if not self.store.has("concept_relationship"):
            return {}
        links = self._table(
            "concept_relationship",
            {"source": "concept_id_1", "ancestor": "concept_id_2"},
            {"kind": "relationship_id"},
        )
        icd = self._concepts.filter(_.vocabulary.isin(ICD_VOCABULARIES)).select("code", source="concept")
        links = links.filter(_.kind == "Maps to").join(icd, "source")
        # A code that maps to several concepts means all of them together, so no one of them implies it.
        links = links.group_by("source", "code").aggregate(
            ancestor=_.ancestor.min(), targets=_.ancestor.nunique()
        )
        used = _ids(concepts, "concept")
        columns = ("concept", "ancestor", "steps")
        lineage = self._ancestors.semi_join(used, "concept").select(*columns)
        lineage = lineage.union(
            used.mutate(ancestor=_.concept, steps=ibis.literal(0, "int64")).select(*columns)
        )
        found = (
            lineage.join(links.filter(_.targets == 1), "ancestor")
            .select("concept", "steps", "code")
            .to_pandas()
        )
        # Before 2022 U09.9 mapped to a broader concept, which must not count as Long COVID.
        ranked = sorted(
            (steps, not codes.is_listed(code), len(code), code, concept)
            for concept, steps, code in found.assign(code=found["code"].map(plain_code)).itertuples(
                index=False
            )
            if not code.startswith("U09")
        )
        return {concept: code for *_rank, code, concept in reversed(ranked)}
