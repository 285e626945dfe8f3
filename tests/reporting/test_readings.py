"""Results of one file that was read in two ways."""

import json

import pandas as pd
import pytest

import sweep
from sweep.reporting.publish import publish
from sweep.reporting.view import Options
from tests.commands import small_network
from tests.data.logs import load


def test_results_of_a_misreading_open_and_are_kept_apart(store, tmp_path):
    network = small_network()
    names = network.accounts
    columns = {"from": names[network.sender], "to": names[network.receiver]}
    log = pd.DataFrame(columns | {"timestamp": network.time, "value": network.amount})
    log = pd.concat([log.assign(TokenSymbol="<b>T0"), log[:50].assign(TokenSymbol="T1")])
    phishing = list(names[network.label == 1])
    added_up, chosen = (
        load(log, phishing, columns={"token": ""}),
        load(log, phishing, token="<b>T0"),
    )
    old = store(tmp_path / "old", network=added_up, seeds=1)
    manifest = json.loads((old / "manifest.json").read_text())
    del manifest["datasets"][""]["value_unit"]  # as a release that added all tokens wrote it
    (old / "manifest.json").write_text(json.dumps(manifest))
    new = store(tmp_path / "new", network=chosen, seeds=1)

    for folder in (old, new):
        publish([folder], Options())
    assert "amounts in" not in (old / "report" / "index.html").read_text()
    assert "amounts in &lt;b&gt;T0;" in (new / "report" / "index.html").read_text()
    with pytest.raises(sweep.InputError, match="holds results of other data"):
        store(old, network=chosen, seeds=1)
    with pytest.raises(sweep.InputError, match="different data"):
        sweep.load(old, new)
