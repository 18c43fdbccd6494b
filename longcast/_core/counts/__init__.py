"""Counts tables: `read_counts` gives an `Archive`, and `Archive.at` the `Counts` known on one day."""

from longcast._core.counts.archive import ALL, CASES, SIMULATED_DATA, Archive, Counts
from longcast._core.counts.join import read_counts
from longcast._core.counts.proposal import propose_options

__all__ = ["ALL", "CASES", "SIMULATED_DATA", "Archive", "Counts", "propose_options", "read_counts"]
