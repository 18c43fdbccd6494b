"""Writing into a hub: new files only, but for a model's own file of the round."""

import filecmp
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from longcast._core.caller import option
from longcast._core.errors import InputError
from longcast._forecasting.evaluation.quantiles import LEVEL
from longcast.hubverse.submit.config import ADMIN, TASKS
from longcast.hubverse.submit.new import METADATA_SCHEMA
from longcast.output.folder import output_folder, write_csv, write_json
from longcast.output.manifest import sha256_of

FORMATS = ("csv", "parquet", "arrow")
OWN_TEAM = "longcast"


def check_empty(hub: Path) -> None:
    """Hidden files may be there, and what a start that was cut short left."""
    try:
        found = [path for folder in (hub, hub / ADMIN.parent) if folder.exists() for path in folder.iterdir()]
    except OSError as error:
        raise InputError(
            f"{option('hub')}: {hub} can't be read as a folder: {error.strerror}. Check the path."
        ) from error
    started = {hub / ADMIN.parent, hub / ADMIN, hub / METADATA_SCHEMA}
    if any(path not in started and not path.name.startswith(".") for path in found):
        raise InputError(
            f"{option('hub')}: {hub} has files but no {TASKS}. Name a hub's top folder, or an empty one."
        )


@dataclass(frozen=True)
class Submission:
    hub: Path
    name: Path  # inside the hub
    table: pd.DataFrame
    has_text_ids: bool
    new_files: Mapping[Path, object]  # as JSON, which is YAML too

    @property
    def path(self) -> Path:
        return self.hub / self.name

    def _earlier(self) -> list[Path]:
        return [path for kind in FORMATS if (path := self.path.with_suffix(f".{kind}")).exists()]

    @property
    def _has_own_name(self) -> bool:
        return self.name.parent.name.startswith(f"{OWN_TEAM}-")

    @property
    def _hash_name(self) -> Path:
        """Where the hash of the round's file is noted, which tells whether it has been edited since."""
        return Path(".longcast", f"{self.name.stem}.sha256")

    def may_write(self, replace: bool) -> bool:
        """Say whether the round's earlier file may go. Under a name that is not Longcast's, it may be another's."""
        if not (earlier := self._earlier()) or replace:
            return True
        if self._has_own_name:
            # Version 0.1 kept no hash.
            noted = self.hub / self._hash_name
            return not noted.exists() or all(sha256_of(path) == noted.read_text() for path in earlier)
        with tempfile.TemporaryDirectory() as folder:
            self._write_table(Path(folder, self.name.name))
            return filecmp.cmp(Path(folder, self.name.name), earlier[-1], shallow=False)

    def write(self) -> None:
        with output_folder(self.hub, replaces=lambda name: True) as folder:
            for name, content in self.new_files.items():
                if not (self.hub / name).exists():
                    (folder / name).parent.mkdir(exist_ok=True)
                    write_json(content, folder / name)
            (folder / self.name).parent.mkdir(parents=True)
            self._write_table(folder / self.name)
            if self._has_own_name:
                (folder / self._hash_name).parent.mkdir()
                (folder / self._hash_name).write_text(sha256_of(folder / self.name))
        # The round in two formats would be read twice.
        for path in set(self._earlier()) - {self.path}:
            path.unlink()

    def _write_table(self, path: Path) -> None:
        if path.suffix == ".csv":
            # Through decimals, or Arrow would print a large sample id as 1e+06.
            ids = self.table[LEVEL].astype("category").cat.rename_categories(lambda number: f"{number:.12g}")
            write_csv(pd.DataFrame({**self.table, LEVEL: ids}, copy=False), path)
            return
        from pyarrow import feather, parquet

        table = pa.Table.from_pandas(self.table, preserve_index=False)
        types = {pa.timestamp("ns"): pa.date32(), pa.int64(): pa.int32()}
        schema = {column.name: types.get(column.type, column.type) for column in table.schema}
        schema[LEVEL] = pa.string() if self.has_text_ids else pa.float64()
        (parquet.write_table if path.suffix == ".parquet" else feather.write_feather)(
            table.cast(pa.schema(schema)), path
        )
