"""Tables of SMILES."""

import sys

import numpy as np
import pandas as pd
import pytest

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.collections import is_collection, load_collection
from cgl.io.request import Data


@pytest.fixture
def read(tmp_path):
    def read(text, **columns):
        (path := tmp_path / "m.csv").write_text(text, encoding="utf-8")
        return load_collection(Data(path, columns=columns))

    return read


def of_strings(*strings):
    return load_collection(Data(pd.DataFrame({"smiles": strings, "y": 1})))


def ones(row):
    return {int(i): row[i] for i in np.flatnonzero(row)}


def test_features_of_a_worked_example():
    found = of_strings("C[O-]", "c1ccccn1", "C/C=C/C", "[La]")
    # The groups begin at 0, 43 (degree), 54 (valence), 61, 62, 63 (hybridisation), 68 and 69.
    assert found.x.shape == (13, 74) and found.x.dtype == found.edge_x.dtype == np.float32
    assert ones(found.x[0]) == {0: 1, 44: 1, 57: 1, 65: 1, 72: 1}
    assert ones(found.x[1]) == {2: 1, 44: 1, 54: 1, 61: -1, 65: 1, 69: 1}
    assert ones(found.x[7]) == {1: 1, 45: 1, 54: 1, 64: 1, 68: 1, 69: 1}
    assert not found.x[12, :43].any()
    assert found.node_ptr.tolist() == [0, 2, 8, 12, 13]
    assert found.edge_ptr.tolist() == [0, 2, 14, 20, 20]
    bonds = dict(zip(map(tuple, found.edges.T), map(ones, found.edge_x), strict=True))
    assert bonds[0, 1] == bonds[1, 0] == {0: 1, 6: 1}
    assert bonds[7, 2] == bonds[2, 7] == {3: 1, 4: 1, 5: 1, 6: 1}
    assert bonds[9, 10] == {1: 1, 9: 1}


def test_spellings_and_stereoisomers_are_the_same_and_salts_are_not():
    groups = [
        ["CCO", "OCC", "[CH3][CH2][OH]"],
        ["c1ccccc1", "C1=CC=CC=C1"],
        ["C[C@H](N)O", "C[C@@H](N)O", "CC(N)O"],
        ["C/C=C/C", "C/C=C\\C"],
        ["CCO.Cl"],
        ["COC"],
        ["C1CCC2CCCCC2C1"],  # which only its bonds tell from the next
        ["C1CCC(C1)C1CCCC1"],
    ]
    strings = [each for group in groups for each in group]
    expected = [strings.index(group[0]) for group in groups for _ in group]
    assert of_strings(*strings).same.tolist() == expected


def test_every_row_is_accounted_for(read, capfd):
    found = read(
        "a,b,mol_id,smiles,mass\n1.0,,m1,CCO,46.1\n0,1,m2,C1CC,1.5\n,NA,m3,C,16.0\n,,,,\n"
        "0,0,m4,,2.5\n0.0,1,m5,[Na+].[Cl-],58.4\n1,1,m6,CC O,3.5\n1,0,m7,CC,30.1\n"
    )
    assert found.names.tolist() == ["m1", "m3", "m5", "m7"]
    assert found.labels.tolist() == [[1, -1], [-1, -1], [0, 1], [1, 0]]
    assert (found.columns, found.classes) == (["a", "b"], [["0", "1"]] * 2)
    assert [(c.rows, c.dropped) for c in found.inputs] == [(8, {"empty": 1, "bad_smiles": 3})]
    dropped, unused, bare = found.notes
    assert "not used: 'mass'." in unused
    assert "3 of the 7 rows" in dropped and "2 ('C1CC'), 5 (''), 7 ('CC O')" in dropped
    assert "2 of the graphs have no edge" in bare and "m3, m5" in bare
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        ("10 2 2.0 10 2 10", ["2", "10"], [1, 0, 0, 1, 0, 1]),
        ("-1 1 1", ["-1", "1"], [0, 1, 1]),
        ("-1 0 1", ["0", "1"], [-1, 0, 1]),
        ("TRUE false True", ["0", "1"], [1, 0, 1]),
        ("1 1 n/a", ["0", "1"], [1, 1, -1]),
        ("none mild none mild", ["mild", "none"], [1, 0, 1, 0]),
    ],
)
def test_classes(read, cells, classes, labels):
    found = read("cano_smiles,y\n" + "".join(f"CC,{cell}\n" for cell in cells.split()))
    assert (found.classes, found.labels[:, 0].tolist()) == ([classes], labels)


def test_a_dropped_row_adds_no_class(read):
    assert read("smiles,a,b\nC,1,1\nN,1,0\nO,0,1\nTotal,2,2\n").classes == [["0", "1"]] * 2


def test_labels_are_found_beside_names_and_row_numbers(read):
    found = read("num,name,p_np,smiles\n1,a,1,CC\n2,b,0,CO\n3,a,1,CN\n4,c,1,CS\n")
    assert (found.columns, found.names.tolist()) == (["p_np"], ["1", "2", "3", "4"])
    assert "'num', 'name'" in found.notes[0]


BACE = (
    'mol,CID,Class,pIC50,"rings, all"\nCC,B1,1,9.1,2\nCO,B2,0,4.5,3\nCN,B3,1,8.2,2\nCS,B4,0,3,3\n'
)


def test_roles_choose_the_columns(read):
    found = read(BACE, label="Class")
    assert (found.columns, found.names[0]) == (["Class"], "B1")
    assert read(BACE, label="rings, all").classes == [["2", "3"]]
    assert read(BACE, label='"rings, all", class').labels.tolist()[:2] == [[0, 1], [1, 0]]
    assert read("drug,key,y\nCC,k,1\n", smiles="drug", id="key").names.tolist() == ["k"]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (BACE, {}, "line 2.*'2'.*unclear.*'Class', 'rings, all' with --column label"),
        (BACE, {"label": "pIC50"}, "line 2.*'9.1'.*regression"),
        (BACE, {"label": "mol"}, "holds the SMILES"),
        (BACE, {"id": "Class"}, "line 4.*used above"),
        ("smiles,exp\nC,1.5\nCC,2.5\n", {}, "'exp' would need regression"),
        ("smiles,y\n" + "C,1\nC,0\n" * 3 + "C,l\n", {}, "line 8.*'l'; most of its labels"),
        ("smiles,y,y\nC,1,0\n", {}, "more than one column is called 'y'"),
        ("smiles,y\nC,\n", {"label": "y"}, "no graph has a label"),
        ("smiles,y\n", {}, "no rows"),
        ("smiles,y\nC,1\nwater,0\nC\u200bC,1\n", {}, "line 3.*'water'.*2 of the 3 rows"),
        ("smiles,y\nwater,0\n", {}, "1 of the 1 rows"),
        ("smiles,isomeric_smiles,y\nC,C,1\n", {}, "several columns of SMILES"),
        ("drug,y\nC,1\n", {}, "--column smiles=NAME"),
        (f"smiles,y\n{'C' * 10_001},1\n", {}, "line 2.*limit of 10,000 characters"),
        ("smiles,y\n" + "".join(f"C,{i}\n" for i in range(1001)), {"label": "y"}, "1,001 classes"),
        ("smiles,y\nC,1\n", {"value": "y"}, "--column value does not apply"),
    ],
    ids=range(16),
)
def test_refusals(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, **columns)


@pytest.mark.parametrize("limit", ["MOST_GRAPHS", "MOST_COLLECTION_NODES"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit of 2 "):
        of_strings("C", "N", "O")


def test_without_rdkit(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r"pip install 'cgl-sweep\[molecules\]'"):
        of_strings("C")


def test_a_frame_and_its_files_agree(tmp_path):
    frame = pd.DataFrame({"SMILES": ["CC", "CO", "CN"], "a": [1, None, 0], "b": [True] * 3})
    frame.to_csv(tmp_path / "m.csv", sep=";", decimal=",")
    frame.to_parquet(tmp_path / "m.parquet")
    requests = [Data(each) for each in (frame, tmp_path / "m.csv", tmp_path / "m.parquet")]
    assert all(map(is_collection, requests))
    assert len({load_collection(each).fingerprint for each in requests}) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My screen\nsmiles,y\nC,1\n", True),
        ("from,to,value,timestamp,token\na,b,1,2,MOL\n", False),
        ("source,target,time,smiles\na,b,1,C\n", False),
        ("", False),
    ],
)
def test_which_tables_are_collections(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    assert is_collection(Data(tmp_path / "t.csv")) is expected
    assert not is_collection(Data(tmp_path / "absent.csv")) and not is_collection(Data())
