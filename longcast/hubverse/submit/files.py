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
from longcast.hubverse.submit.new import METADATA_SCHEMA, TARGET_DATA
from longcast.options.recorded import file_hash
from longcast.output.folder import output_folder, write_csv, write_json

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


def _hash_name(name: Path) -> Path:
    return Path(".longcast", f"{name.stem}.sha256")


@dataclass(frozen=True)
class Submission:
    hub: Path
    name: Path  # inside the hub
    table: pd.DataFrame
    has_text_ids: bool
    new_files: Mapping[Path, object]  # as JSON, which is YAML too
    target_data: pd.DataFrame | None = None  # for a hub that Longcast started

    @property
    def path(self) -> Path:
        return self.hub / self.name

    def _earlier(self) -> list[Path]:
        return [path for kind in FORMATS if (path := self.path.with_suffix(f".{kind}")).exists()]

    @property
    def _has_own_name(self) -> bool:
        return self.name.parent.name.startswith(f"{OWN_TEAM}-")

    def _is_as_written(self, name: Path) -> bool | None:
        """Say whether a file is as Longcast wrote it; None if no hash of it was noted."""
        noted = self.hub / _hash_name(name)
        return file_hash(self.hub / name) == noted.read_text() if noted.exists() else None

    def may_write(self, replace: bool) -> bool:
        """Say whether the round's earlier file may go. Under a name that is not Longcast's, it may be another's."""
        if not (earlier := self._earlier()) or replace:
            return True
        if self._has_own_name:
            # Version 0.1 kept no hash.
            return all(self._is_as_written(path.relative_to(self.hub)) is not False for path in earlier)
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
            noted = [self.name] if self._has_own_name else []
            if self.target_data is not None and (
                self._is_as_written(TARGET_DATA)
                if (self.hub / TARGET_DATA).exists()
                else not any((self.hub / TARGET_DATA.parent).glob("*"))
            ):
                (folder / TARGET_DATA.parent).mkdir()
                write_csv(self.target_data, folder / TARGET_DATA)
                noted.append(TARGET_DATA)
            for name in noted:
                (folder / _hash_name(name)).parent.mkdir(exist_ok=True)
                (folder / _hash_name(name)).write_text(file_hash(folder / name))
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
