import pytest

from cgl.errors import InputError
from tests.data.logs import LOG, A, B, C, fingerprint, load, saved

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
