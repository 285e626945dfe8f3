import gzip
import json
from dataclasses import replace

import pytest

from cgl.common.errors import InputError
from cgl.io import limits
from tests.io.transactions.logs import ETL_NAMES, LOG, A, B, fingerprint, load, saved, smallest

ROWS = LOG.to_dict("records")
ETL = LOG.assign(value=smallest(18)).rename(columns=ETL_NAMES).to_dict("records")
API = LOG.assign(value=smallest(18), isError=0).astype(str).to_dict("records")


def lines(rows, end="\n"):
    return end.join(map(json.dumps, rows))


def reply(result, status="1"):
    return json.dumps({"status": status, "message": "OK", "result": result}, indent=1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.json", json.dumps(ROWS, indent=2)),
        ("list.json", "\ufeff" + json.dumps(ROWS)),
        ("wrapped.json", json.dumps({"count": 4, "data": ROWS})),
        ("etl.json", lines(ETL)),
        ("etl.jsonl", lines([{**row, "topics": [1]} for row in ETL], "\r\n\r\n")),
        ("etl.json.gz", gzip.compress(lines(ETL).encode(), mtime=0)),
        ("export-000000000000", lines(ETL)),
        ("reply.json", reply(API)),
        ("pages.txt", reply(API[:1]) + reply([], "0") + reply(API[1:])),
        # BigQuery leaves out the key of a missing value, here in the first row.
        ("etl.json", lines([{k: v for k, v in ETL[0].items() if k != "to_address"}, *ETL])),
    ],
)
def test_forms_of_a_log(tmp_path, name, content):
    assert load(saved(tmp_path / name, content)).fingerprint == fingerprint()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ([A, B], {A: 1, B: 1}),
        ({"addresses": [A]}, {A: 1}),
        ([{"address": A, "comment": "fake wallet", "date": "2017-09-12"}], {A: 1}),
        ([{"address": A, "label": True}, {"address": B, "label": 0}], {A: 1, B: 0}),
        ({A: 1, B: "normal"}, {A: 1, B: 0}),
    ],
)
def test_forms_of_labels(tmp_path, content, expected):
    labels = saved(tmp_path / "labels.json", json.dumps(content))
    assert replace(load(LOG, labels), reported=None).fingerprint == fingerprint(labels=expected)


def test_a_folder_of_replies_and_a_folder_with_a_description(tmp_path):
    for name, content in (("a", reply(API[:2])), ("b", reply(API[2:])), ("c", reply([], "0"))):
        saved(tmp_path / f"{name}.json", content)
    labels = saved(tmp_path / "phishing.txt", A)
    assert load(tmp_path, labels).fingerprint == fingerprint()
    saved(tmp_path / "log.csv", LOG[:1])
    network = load(tmp_path, labels)
    assert network.fingerprint == fingerprint(LOG[:1])
    assert "not read: a.json, b.json, c.json" in network.reading.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (reply("Max rate limit reached", "0"), "reply with no rows.*Max rate limit reached"),
        (reply([], "0"), "has no rows"),
        (json.dumps(ROWS).rsplit("{", 1)[0], "line 1, column .*cut off"),
        (lines(ROWS)[:-9], "line 4, column .*cut off"),
        (lines([*ROWS, ROWS[0] | {"value": None}]), "data row 5: column 'value' is empty"),
        (lines([ROWS[0] | {"from": {"hash": A}}]), "'from' holds lists or objects"),
        (LOG.to_json(), "'from' holds lists or objects"),
        (lines(ROWS).replace("}", ', "value": 7}'), "two values for the key 'value'"),
        (LOG.to_json(orient="values"), "where a row is expected"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps(ROWS).encode("utf-16"), "not UTF-8"),
        ("[]", "is empty"),
    ],
    ids=range(12),
)
def test_bad_json_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"log.json.*{message}"):
        load(saved(tmp_path / "log.json", content))


def test_the_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_JSON_BYTES", 5000)
    with pytest.raises(InputError, match="more than the limit"):
        load(saved(tmp_path / "log.json.gz", gzip.compress(lines(ROWS * 100).encode())))
