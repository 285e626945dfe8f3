"""Train the setting that a sweep chose, and rank the samples that have no label.

The paths of `--out` and `--save` are tried before training, and each file is written whole or not
at all. Text that a spreadsheet could take for a formula gets an apostrophe in front, as in `'=1+1`.

`--accounts` takes an earlier ranking, a list with an id on each line, or a table whose column of
ids is called `id`, `address`, `account`, `wallet` or `node`. The dates of `--since` and `--before`
are written as `2018-11-01`, in UTC, or in Unix seconds.

Columns:
    id, mean, std: What is ranked, and its score over the seeds.
    class: With more than two classes, the likeliest one, to which the score refers.
    synthetic: It is there if the data are synthetic.
    model: On transactions, as all below: the model's output for phishing, from 0 to 1.
    resemblance: The trees' output: how much the account is like the labelled ones, of either class.
    reasons: Up to three features that move the score most, such as `high in_degree (+2.1)`. The
        number is the log-odds that the score loses if the feature is set to its median among the
        unlabelled accounts, which on the benchmark `nodes` is done for the neighbours too. The
        numbers do not add up to the score, and features that say the same can hide each other.
    phishing_neighbours: With how many labelled phishing accounts it has dealt, in all the data. The
        score does not read their labels.
    phishing_neighbour_ids: Up to ten of them, first the one that it has most transactions with.
"""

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
