"""OMOP CDM 5.4 as records."""

from longcast._cohort.omop.tables import read_omop

__all__ = ["read_omop"]
