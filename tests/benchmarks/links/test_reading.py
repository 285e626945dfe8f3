"""Every spelling of the same timed edges gives the same list."""

import gzip
import json

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, TemporalData

import sweep
from cgl.benchmarks.links.reading import read_edges
from cgl.common.errors import InputError
from tests.benchmarks.links.streams import MODELS, run, table
from tests.commands import inline

ROWS = table().replace("n", "", regex=True).eval("time = time + 1500000000.5")


def read(source, **options):
    return read_edges(sweep.Data(source, **options))


def lines(form, rows=ROWS):
    return "".join(form.format(*row) + "\n" for row in rows.itertuples(index=False))


SPELLINGS = {
    "plain.txt": lines("{} {} {}"),
    "rated.csv.gz": lines("{},{},-3,{}"),
    "comments.txt": "# Directed graph, timed\n\n% more\n" + lines("{}\t{}\t{}") + "# end\n",
    "shuffled.txt": lines("  {}   {} {}\r", ROWS.sample(frac=1, random_state=0)),
    "header.csv": "\ufeffTIME;Weight;Target;Source\n" + lines("{2};-1;{1};{0}"),
    "loops.csv": "src,dst,ts\n" + lines("{},{},{}") + "lone,lone,3\n",
    "transactions.csv": "from,to,timestamp,value,isError\n"
    + lines("{},{},{},1,0")
    + "1,2,1500000001,1,1",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_gives_the_edges_back(name, tmp_path):
    content = SPELLINGS[name].encode()
    (path := tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
    assert read(path).fingerprint == read(ROWS).fingerprint


def test_pyg_parquet_and_a_folder_give_them_too(tmp_path):
    source, target = torch.tensor(ROWS[["source", "target"]].astype(int).to_numpy().T)
    time = torch.tensor(ROWS["time"].to_numpy())
    ROWS.to_parquet(tmp_path / "edges.parquet")
    timed = Data(edge_index=torch.stack([source, target]), edge_time=time)
    for each in (TemporalData(source, target, time), timed, tmp_path / "edges.parquet", tmp_path):
        assert read(each).fingerprint == read(ROWS).fingerprint
    named = read(ROWS.rename(columns={"time": "when"}), columns={"timestamp": "when"})
    assert named.fingerprint == read(ROWS).fingerprint


def test_a_node_stream_brings_its_features(tmp_path):
    ends = torch.tensor(ROWS[["source", "target"]].astype(int).to_numpy().T)
    x, time = torch.arange(48.0)[:, None] + 1, torch.arange(len(ROWS))
    sweep.save_stream(Data(x, ends, y=torch.arange(48) % 2, edge_time=time), tmp_path / "s")
    found = read(tmp_path / "s")
    assert len(found.time) == 2 * len(ROWS)
    assert found.x[:, 0].tolist() == (found.names.astype(int) + 1).tolist()
    for model in MODELS.values():
        assert np.isfinite(run(tmp_path / "s", **model).metrics["MRR"])


def test_dates_are_times(tmp_path):
    (path := tmp_path / "e.csv").write_text("a,b,2020-01-02\nb,c,2019-12-31T23:00:00\n")
    assert read(path).names.tolist() == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n2 3\n", "has no times"),
        ("source,target,rating\n1,2,5\n2,3,4\n", "no column 'time'.*--column timestamp="),
        ("1 2 5\n2 3 5\n", "all edges have the same time"),
        ("# title\n1 2 5\n\n2 3 soon\n", "line 4.*holds 'soon'"),
        ("1 2 5\n2 3\n", "line 2.*fewer fields"),
        ("1,2,5\n,3,6\n", "line 2.*'1' is empty"),
        ("1 2 5\n2 3 6 7\n", "line 2.*more fields than the 3"),
        ("1 2 5\n2 3 6 7 8\n", "line 2"),
        ("1 2 5\n2 3 inf\n", "line 2.*holds 'inf'"),
        ("1 2 3 4 5\n", "5 columns and no header"),
        ("1 1 5\n2 2 6\n", "no edge between two different nodes"),
        ("# nothing\n", "has no rows"),
        ("source,target,time\n", "has no rows"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(text, message, tmp_path):
    (path := tmp_path / "edges.txt").write_text(text)
    with pytest.raises(InputError, match=f"edges.txt.*{message}"):
        read(path, sides="one")


def test_pyg_data_need_times():
    with pytest.raises(InputError, match="no times"):
        read(Data(edge_index=torch.tensor([[0], [1]])))


def test_describe_knows_a_bare_list_and_accounts_for_its_rows(tmp_path):
    (path := tmp_path / "edges.txt").write_text(SPELLINGS["plain.txt"] + "7 7 1\n")
    summary = json.loads(inline("describe", "--data", str(path), "--json").stdout)
    assert summary["inputs"][0]["dropped"] == {"self_loops": 1}
    assert sum(each["edges"] for each in summary["stages"]) == len(ROWS)
    assert "distinct targets" in inline("describe", "--data", str(path)).stdout
