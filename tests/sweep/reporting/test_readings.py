"""Results of one file that was read in two ways."""

import json

import pandas as pd
import pytest

import sweep
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.commands import small_network
from tests.io.transactions.logs import load

pytestmark = pytest.mark.slow


def test_results_of_a_misreading_open_and_are_kept_apart(store, tmp_path):
    network = small_network()
    names = network.accounts
    columns = {"from": names[network.sender], "to": names[network.receiver]}
    log = pd.DataFrame(columns | {"timestamp": network.time, "value": network.amount})
    log = pd.concat([log.assign(TokenSymbol="T0"), log[:50].assign(TokenSymbol="T1")])
    phishing = list(names[network.label == 1])
    added_up, chosen = (
        load(log, phishing, columns={"token": ""}),
        load(log, phishing, token="T0"),
    )
    old = store(tmp_path / "old", network=added_up, seeds=1)
    manifest = json.loads((old / "manifest.json").read_text())
    del manifest["datasets"][""]["value_unit"]  # as a release that added all tokens wrote it
    (old / "manifest.json").write_text(json.dumps(manifest))
    new = store(tmp_path / "new", network=chosen, seeds=1)

    views = (View.of(read_folders([each], []), Options()) for each in (old, new))
    before, after = (view.words.methods(view) for view in views)
    assert f"phishing; fingerprint {added_up.fingerprint[:12]}" in before
    assert f"phishing; amounts in T0; fingerprint {chosen.fingerprint[:12]}" in after
    with pytest.raises(sweep.InputError, match="holds results of other data"):
        store(old, network=chosen, seeds=1)
    with pytest.raises(sweep.InputError, match="different data"):
        sweep.load(old, new)
