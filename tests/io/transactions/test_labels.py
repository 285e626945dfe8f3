import json

import pytest

from cgl.common.errors import InputError
from tests.io.transactions.logs import LOG, A, B, C, fingerprint, load, saved

INSIDE = LOG.assign(fromIsPhi=[1, 0, 0, 0], toIsPhi=[0, 0, 1, 1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"banned_address,wallet_tag,source\n{A},Tag,a list\n{B},,a list\n", {A: 1, B: 1}),
        (f"Our list\n\nid,scammer,note\n0,{A},x\n1,{B},y\n", {A: 1, B: 1}),
        (f",address,category\n0,{A},Phishing\n", {A: 1}),
        (f"address,label_status\n{A},positive\n{B},unlabeled\n{C},negative\n", {A: 1, C: 0}),
        (f"eth_address,is_scam\n{A},1\n{B},0\n", {A: 1, B: 0}),
    ],
)
def test_lists_of_accounts(tmp_path, text, expected):
    network = load(LOG, saved(tmp_path / "list.csv", text))
    assert (network.fingerprint, network.unmatched_labels) == (fingerprint(labels=expected), 0)
    taken_whole = any("counts as phishing" in note for note in network.reading.notes)
    assert taken_whole == (0 not in expected.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"address,category\n{A},Phishing\n{B},Exchange\n", "--column label=NAME"),
        (f"address,bad\n{A},1\n{B},0\n", "--column label=NAME"),
        (f"address,note\n{A},x\n{B},benign\n", "--column label=NAME"),
        (f"victim_address,note\n{A},x\n", "--column label=NAME"),
        (f"address,reported_by\n{A},{B}\n", "--column label=NAME"),
        (f"attacker,target\n{A},{B}\n", "--column address=NAME"),
        (f"address,label\n{A},unknown\n", "every account that it lists is unlabelled"),
    ],
)
def test_a_list_that_may_hold_other_accounts_is_not_taken_as_phishing(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(LOG, saved(tmp_path / "list.csv", text))


def test_labels_in_the_log():
    assert load(INSIDE, None).fingerprint == fingerprint()  # 0 is unlabelled, as in XBlock's graph
    own = LOG.assign(bad=[None, "no", "yes", "yes"])
    assert load(own, None, columns={"to_label": "bad"}).fingerprint == fingerprint()
    overruled = load(INSIDE, [B])
    assert overruled.fingerprint == fingerprint(labels={B: 1})
    assert "fromIsPhi and toIsPhi are ignored" in overruled.reading.notes[0]
    for log, message in (
        (INSIDE.assign(toIsPhi=[0, 0, 1, 0]), f"data row 4: {A} has two different labels"),
        (INSIDE.assign(fromIsPhi=0, toIsPhi=0), "mark no account as phishing"),
        (LOG.assign(label=1), "holds transactions only.*--labels.*to_label=NAME"),
    ):
        with pytest.raises(InputError, match=message):
            load(log, None)


PAGE = f",Address,Name Tag,Balance,Txn Count\n0,{A},Fake_Phishing1,0,0\n1,{B},,1 ETH,1\n"


@pytest.mark.parametrize(
    ("name", "content", "dropped"),
    [
        ("list.json", {"a.example": [A, B], "b.example": [B], "c.example": []}, {"repeated": 1}),
        ("list.json", {f"{i}.example": [A, B] for i in range(1000)}, {"repeated": 1998}),
        ("list.json", {"phishing": [A, B], "unknown": [C]}, {"unlabelled": 1}),
        ("list.json", {A: "Fake_Phishing1", B: "Upbit Hacker 2"}, {}),
        ("list.csv", f"{A},Fake_Phishing1\n{B},Fake_Phishing22\n", {}),
        ("list.csv", f"{PAGE}2,,Sum of 2 Accounts,1 ETH,1\n", {"totals": 1}),
        ("list.csv", f"address,label\n{A},1\n{B},1\nTotal,2\n", {"totals": 1}),
    ],
    ids=range(7),
)
def test_block_lists_as_they_are_published(tmp_path, name, content, dropped):
    text = content if isinstance(content, str) else json.dumps(content)
    network = load(LOG, saved(tmp_path / name, text))
    assert network.fingerprint == fingerprint(labels={A: 1, B: 1})
    assert network.inputs[0].dropped == dropped


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({A: "Fake_Phishing1", B: "Binance 14"}, "'Binance 14'.*--column label=$"),
        ({A: "Not a scammer"}, "'Not a scammer'"),
        ({"phishing": [A], "whitelist": [B]}, "'whitelist'"),
        ({"address": [A, B], "label": [1, 0]}, "lists or objects"),
        ({f"key{i}": [i] for i in range(1000)}, "no column 'address'"),
        ([{f"key{i}": A} for i in range(1000)], "1,000 different keys"),
    ],
    ids=range(6),
)
def test_json_that_may_hold_other_accounts_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(LOG, saved(tmp_path / "list.json", json.dumps(content)))


def test_only_a_row_of_totals_may_lack_its_address(tmp_path):
    with pytest.raises(InputError, match=r"line 4.*'Address' is empty"):
        load(LOG, saved(tmp_path / "list.csv", f"{PAGE}2,,Fake_Phishing3,1 ETH,1\n"))
