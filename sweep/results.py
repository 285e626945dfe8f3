"""A stored sweep as DataFrames."""

import json
import os
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cgl.common.errors import InputError
from sweep.reporting.captions import marks
from sweep.reporting.collapses import RUN_COLUMNS, run_columns
from sweep.reporting.summary import summary
from sweep.storage.parquet import SCHEMAS, read_part
from sweep.storage.reader import Stored, read_folders


class Results:
    """What `load` returns. Each table is read on first use. Scores are fractions."""

    def __init__(self, stored: Stored) -> None:
        self._stored = stored

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Mean, std, n, interval, median and collapses of each cell and metric."""
        return summary(self._stored).assign(leaking=marks(self._stored).leaking)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The rows behind `summary`: the axes, `seed`, `trial`, `status` and all metrics.

        `collapsed`, `collapse_stage`, `recovered` and `stages_collapsed` say whether and when a run
        collapsed.
        """
        rows = [
            cell.labels
            | {"seed": run.seed, "trial": run.row and run.row["trial"], "status": run.status}
            | (run.measures.metrics if run.measures else {})
            | (run_columns(run.measures.collapse) if run.measures else {})
            for cell in self._stored.cells
            for run in cell.runs
        ]
        columns = [*self._stored.axes, "seed", "trial", "status", *self._stored.metrics]
        return pd.DataFrame(rows, columns=[*columns, *RUN_COLUMNS, "FWT"]).astype(RUN_COLUMNS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every stored trial: also those of the search, and of settings that no longer win.

        Each field of a plug-in has a column of its own.
        """
        table = pa.Table.from_pylist(list(self._stored.rows.values()), SCHEMAS["trials"])
        fields = pd.DataFrame([json.loads(each) for each in table["settings"].to_pylist()])
        plugins = (p for each in self._stored.manifests.values() for p in each.grid.plugins)
        own = {name for each in plugins for name in each.fields}  # these may replace a column
        more = [name for name in fields if name in own or name not in table.column_names]
        return table.to_pandas().assign(**{name: fields[name] for name in more})

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The matrix R of each trial and split, one entry to a row."""
        return self._table("scores", "trial")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every prediction of every trial. This one can take gigabytes."""
        return self._table("predictions", "trial")

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Where links are predicted: the rank of every target in every trial."""
        return self._table("ranks", "trial")

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Who was in which set of each dataset."""
        return self._table("samples", "dataset_key")

    @cached_property
    def trained(self) -> pd.DataFrame:
        """The samples that each trial trained on. Trials from before format 4 have no rows."""
        return self._table("trained", "trial")

    @cached_property
    def forward(self) -> pd.DataFrame:
        """Each stage's test accuracy before training on it, beside an untrained model's."""
        return self._table("forward", "trial")

    @cached_property
    def losses(self) -> pd.DataFrame:
        """Each stage's training loss, at some of its epochs."""
        return self._table("losses", "trial")

    def _table(self, name: str, key: str) -> pd.DataFrame:
        homes = {
            row[key]: self._stored.homes[trial]
            for trial, row in self._stored.rows.items()
            if row["status"] == "done" or name == "samples"
        }
        parts = [read_part(folder, name, part) for part, folder in homes.items()]
        return pa.concat_tables(parts or [SCHEMAS[name].empty_table()]).to_pandas()


def load(*folders: str | os.PathLike[str]) -> Results:
    """Open a sweep, finished or not, or several that differ only along their axes.

    Raises `InputError` for a damaged file, and for sweeps of different data or settings.
    """
    if not folders:
        raise InputError("name at least one results folder")
    return Results(read_folders([Path(folder) for folder in folders]))
