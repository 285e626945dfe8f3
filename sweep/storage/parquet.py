"""The stored tables: folders of Parquet parts, one part to a trial.

Each opens with `pandas.read_parquet(DIR / name)`. Stages count from 1, and scores are fractions.

Tables:
    trials: A row for each trial.
    scores: A row for each entry of the matrix R.
    metrics: A row for each value of one of the benchmark's own metrics.
    predictions: A row for each prediction.
    ranks: A row for each ranked target of `links`, which has no `scores` or `predictions`.
        Under the protocol `dyglib` it is a scored event, with its negatives' scores and no rank.
    trained: A row for each sample that a trial trained on, with the first `stage` in which it did.
    forward: A row for each stage from the second on.
    losses: A row for each recorded epoch, of which a stage has at most 24.
    samples: A row for each sample of a stage's training, validation or test set. On a stream, a
        training node is listed in every stage that touches it, and a held-out node where it
        arrives.

Columns:
    phase: `search` for a trial of the search, and `confirm` for a run of the chosen setting.
    status: `done`, `failed` or `pruned`. A pruned trial has only validation scores and losses.
    settings: All fields as JSON. A built-in field's own column is empty if it belongs to another
        benchmark, and `gnn` and `engine` are empty in a trial that has no GNN.
    plugins: The hash of each plug-in that the trial used, as JSON.
    test_digest: It is the same for two trials if they were tested on exactly the same samples.
    own_optimiser: The classes of the optimiser and the schedule, if the strategy made either.
    validation: Every metric on the validation samples, as JSON.
    stored_tables: The tables in which the trial has a part. If one is lost, the trial runs again.
    trained, scored: The stage after which the model was scored, and the stage that the samples
        belong to. In `metrics`, `scored` is 0 for the validation samples of all stages together.
    split: `val` or `test`. In `samples` it can also be `train`.
    copy_of: For a whole graph that repeats an earlier one of the data, the name of the first.
    forgotten: The number of samples that were right one stage earlier and are wrong now.
    score: With two classes, the probability of class 1, and with more that of the predicted class.
        In `ranks`, the target's log-odds or a rule's score.
    negative_score: The same for the one random rival that AP and ROC-AUC set beside the target.
    probabilities: Those of all classes. With more than two, only the last stage has them.
    rivals: How many the target was ranked among. With none, its rank is empty.
    ties: How many of those have the target's very score.
    new_rank: Of a target that is not `repeated`, its rank among the rivals that have never had an
        edge with its source.
    before, untrained: The test accuracy on a stage just before training on it, and that of an
        untrained model.
    loss: In `losses`, the mean cross-entropy of the epoch's batches, without a strategy's terms.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cgl.common.errors import InputError
from cgl.settings import schema_of
from cgl.settings.declaration import TYPES
from sweep.storage.migration import FIRST_DEFAULTS, former_tables, migrated_row

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_FIELDS = schema_of().fields
#: What a part that is older than a column holds in it.
_FILLS = {name: FIRST_DEFAULTS.get(name, spec.default) for name, spec in _FIELDS.items()}
_FILLS |= {"plugins": "{}"}
_FILLS |= dict.fromkeys(["host", "processor", "engine_reason", "stages_given_away"])
_FILLS |= dict.fromkeys(["nodes_held", "bytes_held", "parameters", "own_optimiser", "validation"])
_FILLS |= {"stored_tables": None}


def _schema(**columns: Any) -> pa.Schema:
    return pa.schema([(name, _TYPES.get(kind, kind)) for name, kind in columns.items()])


_TEST_SET = {"trial": str, "trained": int, "scored": int, "split": str}
_AMONG_RIVALS = {"rank": pa.float32(), "rivals": pa.int32(), "negative_score": pa.float32()}
_AMONG_RIVALS |= {"ties": pa.int32()}
SCHEMAS = {
    "trials": _schema(
        trial=str,
        phase=str,
        status=str,
        error=str,
        seed=int,
        **{name: TYPES[spec.type] for name, spec in _FIELDS.items()},
        settings=str,
        dataset_key=str,
        test_digest=str,
        plugins=str,
        engine_reason=str,
        device=str,
        host=str,
        processor=str,
        train_seconds=float,
        steps=int,
        samples_held=int,
        nodes_held=int,
        bytes_held=int,
        parameters=int,
        own_optimiser=str,
        stages_given_away=float,
        **{f"val_{name}": float for name in ("acc", "bwt", "fm", "pm", "loss")},
        validation=str,
        stored_tables=str,
    ),
    "scores": _schema(**_TEST_SET, n=int, accuracy=float, correct=int, forgotten=int, loss=float),
    "metrics": _schema(**_TEST_SET, metric=str, value=float),
    "predictions": _schema(
        **_TEST_SET,
        sample=str,
        label=int,
        predicted=int,
        score=float,
        probabilities=pa.list_(pa.float64()),
    ),
    "ranks": _schema(
        **_TEST_SET,
        source=str,
        target=str,
        repeated=bool,
        score=pa.float32(),
        **{
            prefix + name: kind
            for prefix in ("", "historical_")
            for name, kind in _AMONG_RIVALS.items()
        },
        new_rank=pa.float32(),
        inductive_negative_score=pa.float32(),
    ),
    "trained": _schema(trial=str, stage=int, sample=str),
    "forward": _schema(trial=str, stage=int, before=float, untrained=float),
    "losses": _schema(trial=str, stage=int, epoch=int, loss=float),
    "samples": _schema(dataset_key=str, stage=int, split=str, sample=str, label=int, copy_of=str),
}


#: A trial has no part in these if it is older than the table, or has no rows in it.
OPTIONAL = ("metrics", "ranks", "trained", "forward", "losses")
#: By table, the columns that are empty in older parts.
_LATER = {
    "ranks": {"ties", "historical_ties", "new_rank", "inductive_negative_score"},
    "samples": {"copy_of"},
}
_UNTOLD = ("trained", "forward", "losses")
_NO_ROWS = {table: SCHEMAS[table].empty_table() for table in OPTIONAL}


def table_of(name: str, frame: pd.DataFrame, **constants: str) -> pa.Table:
    """These rows in the schema of the table `name`, with one value for each column of `constants`.

    A frame with no rows needs no columns, and one of `ranks` or `samples` only those that its
    benchmark has.
    """
    schema = SCHEMAS[name]
    if frame.empty:
        return schema.empty_table()
    columns = [
        pa.repeat(pa.scalar(constants[each.name], each.type), len(frame))
        if each.name in constants
        else pa.nulls(len(frame), each.type)
        if name in _LATER and each.name not in frame
        else pa.array(frame[each.name], each.type, from_pandas=True)
        for each in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def part_path(folder: Path, table: str, key: str) -> Path:
    """Where the rows of one trial, or for `samples` of one dataset, are kept."""
    return folder / f"{table}.parquet" / f"{key}.parquet"


def part_keys(folder: Path, table: str) -> list[str]:
    """The keys of the table's parts. Hidden files are unfinished writes."""
    return sorted(path.stem for path in (folder / f"{table}.parquet").glob("[!._]*.parquet"))


def read_part(folder: Path, table: str, key: str, columns: list[str] | None = None) -> pa.Table:
    """One part. A field that is newer than the part has the value that it had in effect then."""
    path, schema = part_path(folder, table, key), SCHEMAS[table]
    if not path.exists():
        if table in OPTIONAL:
            return _NO_ROWS[table].select(columns or schema.names)
        raise missing(path)
    try:
        content = pa.BufferReader(path.read_bytes())  # one read, and none of Arrow's threads
        with pq.ParquetFile(content, page_checksum_verification=True, pre_buffer=False) as file:
            part = file.read(None if table == "trials" else columns, use_threads=False)
        if table == "trials" and part.column_names != schema.names:
            rows = [_FILLS | migrated_row(row) for row in part.to_pylist()]
            columns_now = {name: [row[name] for row in rows] for name in schema.names}
            part = pa.Table.from_pydict(columns_now, schema)
        if table in _LATER and not columns:
            for each in map(schema.field, _LATER[table] - set(part.column_names)):
                part = part.append_column(each, pa.nulls(len(part), each.type))
        return part.select(columns or schema.names)
    except (pa.ArrowException, OSError, KeyError, UnicodeDecodeError) as error:
        # The row of a trial from before format 6 does not say that it had a part in these.
        row = f" together with {part_path(folder, 'trials', key)}" * (table in _UNTOLD)
        raise InputError(
            f"{path}: is damaged ({' '.join(str(error).split())}). "
            f"Move it away{row}, and the sweep's command will make it again"
        ) from None


def trial_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """The rows of `trials.parquet`."""
    for key in part_keys(folder, "trials"):
        yield from read_part(folder, "trials", key).to_pylist()


def missing(path: Path) -> InputError:
    """The error for a part that a trial had, and that is gone."""
    return InputError(f"{path}: is missing; run the sweep's command again to restore it")


def tables_of(row: dict[str, Any]) -> list[str]:
    """The tables in which a stored trial must have a part."""
    listed = row["stored_tables"]
    return former_tables(row) if listed is None else listed.split()
