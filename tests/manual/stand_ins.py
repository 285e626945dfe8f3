"""Small synthetic files under the names by which the manual calls a reader's own data."""

import shutil

import numpy as np
import pandas as pd

from tests.commands import small_network, write_files
from tests.manual.blocks import ROOT


def write_stand_ins(home):
    shutil.copytree(ROOT / "examples", home / "examples")
    random = np.random.default_rng(0)
    _token_transfers(home)
    for name in ("cora", "dblp"):
        _stream(home / "streams" / name, random)
    labels, edges = np.arange(180) % 6, random.integers(180, size=(400, 2))
    features = np.eye(6)[labels] + random.normal(size=(180, 6))
    np.savez(home / "cora.npz", node_features=features, node_labels=labels, edges=edges)
    sent = random.integers(1, 101, size=(750, 2))
    answered = np.hstack([sent, sent[:, ::-1]]).reshape(-1, 2)  # which shows that it has one side
    messages = np.column_stack([answered, 10**9 + 60 * np.arange(1500)])
    np.savetxt(home / "CollegeMsg.txt", messages, "%d")
    smiles = ["".join(random.choice([*"CCCNO"], random.integers(3, 9))) for _ in range(120)]
    tasks = {name: random.choice(["0", "1", ""], 120) for name in ("NR-AR", "NR-ER")}
    pd.DataFrame(tasks | {"smiles": smiles}).to_csv(home / "tox21.csv", index=False)


def _token_transfers(home):
    (folder := home / "plain").mkdir()
    write_files(small_network(), folder)
    log, labels = (pd.read_csv(folder / name) for name in ("transactions.csv", "labels.csv"))
    log["token"] = np.where(np.arange(len(log)) % 50, "USDT", "DAI")
    log.rename(columns={"from": "payer"}).to_csv(home / "transfers.csv", index=False)
    (home / "phishing.txt").write_text("\n".join(labels.query("label == 1")["address"]))


def _stream(folder, random):
    folder.mkdir(parents=True)
    ids = np.arange(180)
    nodes = {"id": ids, "label": ids % 2, "time": ids // 60, "x": random.normal(ids % 2)}
    pd.DataFrame(nodes).to_csv(folder / "nodes.csv", index=False)
    edges = pd.DataFrame(random.integers(180, size=(400, 2)), columns=["source", "target"])
    edges.to_csv(folder / "edges.csv", index=False)


def write_grown(home):
    """The tutorial's network, followed by a copy of its beginning among new accounts."""
    grown = shutil.copytree(home / "my-network", home / "grown")
    log, labels = (pd.read_csv(grown / name) for name in ("transactions.csv", "labels.csv"))
    span = np.ptp(log["timestamp"]) + 1
    later = log[:400] + pd.Series({"from": 1000, "to": 1000, "timestamp": span, "value": 0})
    pd.concat([log, later]).to_csv(grown / "transactions.csv", index=False)
    more = labels.query("address < 100").assign(address=lambda rows: rows["address"] + 1000)
    pd.concat([labels, more]).to_csv(grown / "labels.csv", index=False)
