"""Train the setting that a sweep chose, and rank the samples that have no label."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cgl.common.errors import InputError, unknown
from cgl.common.writing import new_file
from cgl.io.request import Data
from cgl.io.transactions.network import TransactionNetwork
from sweep.prediction.choice import chosen_settings, source_of
from sweep.prediction.listed import listed_ids
from sweep.prediction.request import OF_TRANSACTIONS, Moment, Name, Request, as_moments, seconds
from sweep.storage.manifest import Manifest


def predict(
    folder: Name,
    cell: Mapping[str, Any] | str | None = None,
    data: Data | Name | None = None,
    *,
    plugins: Name | Sequence[Name] = (),
    seeds: int | None = None,
    of_class: str | None = None,
    labelled_too: bool = False,
    device: str = "cpu",
    share: float | None = None,
    accounts: Name | Iterable[str] | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
    stage_starts: str | Iterable[Moment] = "",
    save: Name | None = None,
    resume: Name | None = None,
    top: int | None = None,
    explain: int | None = None,
) -> pd.DataFrame:
    """Rank the unlabelled accounts or nodes with a cell's chosen setting, the likeliest first.

    Each row has the `id`, then the `mean` and `std` over seeds of its score for `of_class`.
    That is by default the second of two classes. With more, it is each row's likeliest `class`.
    Scores order the rows, and are not probabilities. On transactions, further columns say why an
    account is listed, and `attrs` holds the `share`, the `stage_starts` and the `validation`.
    Where links are predicted, each `id` has a row for each of its `top` likeliest new neighbours.
    The other arguments are the options of `cgl-sweep predict`, and `accounts` can be a list.
    """
    from sweep.execution.devices import require
    from sweep.prediction.accounts import rank_accounts  # imports torch
    from sweep.prediction.query import query_of

    manifest = Manifest.read(Path(folder))
    request = Request(
        seeds=seeds,
        of_class=of_class,
        labelled_too=labelled_too,
        device=device,
        share=share,
        accounts=None if accounts is None else listed_ids(accounts),
        since=seconds(since, "--since"),
        before=seconds(before, "--before"),
        stage_starts=as_moments(stage_starts),
        save=None if save is None else new_file(Path(save), "--save"),
        resume=None if resume is None else Path(resume),
        top=top,
        explain=explain,
    )
    settings = chosen_settings(manifest, cell or {}, plugins)
    source = source_of(manifest, settings, data if isinstance(data, Data) else Data(data))
    if of_class not in (None, *source.entry.classes):
        raise InputError(unknown("class", of_class, source.entry.classes))
    require(device)
    network = source.benchmark.data
    on_transactions = isinstance(network, TransactionNetwork)
    if on_transactions and "stage_starts" in settings.benchmark.values:
        request.refuse_options_but(*settings.task.predict_options, *OF_TRANSACTIONS)
        table = rank_accounts(network, settings, request, manifest.grid.seeds)
    else:
        request.refuse_options_but(*settings.task.predict_options)
        table = settings.task.predict(query_of(source, settings, request, manifest.grid.seeds))
    return table.assign(synthetic=True) if source.entry.synthetic else table
