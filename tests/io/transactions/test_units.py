"""Amounts in different units are never added, and the unit is named."""

import argparse
import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.phishing.summary import network_text, summarise
from cgl.common.errors import InputError
from cgl.io.transactions.files import load_network
from cgl.settings import parse_settings
from sweep.cli import add_data_options, data_of
from sweep.config.sources import Source
from tests.io.transactions.logs import ETL_NAMES, LOG, A, fingerprint, load, saved, smallest

ONE, TWO = f"0x{'1f' * 20}", f"0x{'2e' * 20}"
EXPORT = LOG.set_axis(["From", "To", "UnixTimestamp", "TokenValue"], axis=1).assign(
    TokenValue=["1.25", "0", "1,234.5", "20"], ContractAddress=ONE, TokenSymbol="USDT", Txhash="0x1"
)
BOTH = pd.concat([EXPORT, EXPORT[:3].assign(ContractAddress=TWO, TokenSymbol="DAI")])
BIGQUERY = LOG.assign(value=smallest(6), token_address=ONE).rename(columns=ETL_NAMES)


def test_several_tokens_are_refused_until_one_is_chosen(tmp_path):
    path = saved(tmp_path / "tokens.csv", BOTH)
    listed = rf"--token.*\n  USDT \({ONE}\): 4 rows\n  DAI \({TWO}\): 3 rows"
    with pytest.raises(InputError, match=f"2 different units.*{listed}"):
        load(path)
    for token in ("USDT", "usdt", ONE, ONE.upper()):
        network = load(path, token=token)
        assert network.fingerprint == fingerprint()
        assert network.reading.value_unit == f"USDT ({ONE})"
        assert (network.reading.dropped["other_tokens"], network.reading.notes) == (3, [])
    assert load(path, token="DAI").fingerprint == fingerprint(LOG[:3])
    with pytest.raises(InputError, match=r"no transfer of 'WETH'.*\n  USDT"):
        load(path, token="WETH")


def test_a_token_cannot_pass_for_another_by_its_symbol():
    with pytest.raises(InputError, match=f"2 tokens have the symbol 'USDT'(?s:.*){TWO}"):
        load(BOTH.assign(TokenSymbol="USDT"), token="USDT")
    with pytest.raises(InputError, match="2 different units"):
        load(BOTH.assign(TokenSymbol="ETH"))


@pytest.mark.parametrize("column", ["currency", "Token", "asset", "contract_address"])
def test_any_table_that_names_its_units(column):
    log = pd.concat([LOG.assign(**{column: ONE}), LOG.assign(**{column: TWO})])
    with pytest.raises(InputError, match="2 different units"):
        load(log)
    assert load(log, token=TWO).fingerprint == fingerprint()
    assert len(load(log, columns={"token": ""}).time) == 8


def test_units_are_not_added_across_files(tmp_path):
    def explorer(coin):
        columns = {f"Value_IN({coin})": LOG["value"], f"Value_OUT({coin})": 0}
        return saved(tmp_path / f"{coin}.csv", LOG.drop(columns="value").assign(**columns))

    fake = saved(tmp_path / "fake.csv", EXPORT[:1].assign(TokenSymbol="ETH"))
    files = [explorer("ETH"), explorer("BNB"), fake]
    with pytest.raises(InputError, match=r"3 different units.*\n  ether: 4 rows\n  BNB: 4 rows"):
        load(files)
    for token, unit in (("ETH", "ether"), ("bnb", "BNB")):
        network = load(files, token=token)
        assert (network.fingerprint, network.reading.value_unit) == (fingerprint(), unit)
    later = BIGQUERY.assign(block_timestamp=BIGQUERY["block_timestamp"] + 1)
    files = [saved(tmp_path / "export.csv", EXPORT), saved(tmp_path / "raw.csv", later)]
    with pytest.raises(InputError, match="smallest unit, and others are not"):
        load(files)
    assert load(files, token_decimals=6).amount.sum() == 2 * 1255.75


def test_amounts_in_a_tokens_smallest_unit_are_called_raw():
    raw = load(BIGQUERY)
    assert raw.amount.sum() == 1_255_750_000
    assert raw.reading.value_unit == f"raw units of the token {ONE}"
    assert "--token-decimals" in raw.reading.notes[0]
    whole = load(BIGQUERY, token_decimals=6)
    assert (whole.fingerprint, whole.reading.value_unit) == (fingerprint(), f"the token {ONE}")
    assert load(BIGQUERY.assign(value=smallest(18)), value_unit="wei").fingerprint == fingerprint()
    with pytest.raises(InputError, match=r"data row 1.*smallest unit \(or give --token-decimals 0"):
        load(BIGQUERY.assign(value=LOG["value"]))
    assert load(BIGQUERY.assign(value=LOG["value"]), token_decimals=0).fingerprint == fingerprint()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 2**256 - 1), min_size=4, max_size=4), st.integers(0, 30))
def test_the_decimals_that_the_api_gives_round_once(raw, decimals):
    log = LOG.assign(value=list(map(str, raw)), tokenSymbol="T", tokenDecimal=str(decimals))
    other = log.assign(tokenSymbol="U", tokenDecimal="")
    network = load(pd.concat([other, log]), token="T")
    assert network.amount.tolist() == [float(Decimal(f"{each}e-{decimals}")) for each in raw]
    assert network.reading.value_unit == "T"


@pytest.mark.parametrize(
    "log",
    [
        LOG.assign(currency="ETH"),
        LOG.assign(contractAddress=""),
        LOG.assign(txreceipt_status=1),  # converted to ether by the user
        LOG.assign(txreceipt_status=1, value=smallest(18)),
        LOG.assign(value=smallest(18)).rename(columns={"value": "value_wei"}),
        LOG.assign(value=smallest(18), token_address="").rename(columns=ETL_NAMES),
    ],
)
def test_logs_of_ether(log):
    network = load(log)
    assert (network.fingerprint, network.reading.value_unit) == (fingerprint(), "ether")


def test_a_column_in_dollars_is_one_unit_for_all_tokens():
    network = load(BOTH.assign(USDValueDayOfTx=range(7)), columns={"value": "USDValueDayOfTx"})
    assert (network.amount.sum(), network.reading.value_unit) == (21, "USD")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token": " "}, "symbol or address"),
        ({"token": "USDT"}, "no transfer of 'USDT'"),
        ({"token_decimals": -1}, "whole number"),
        ({"token_decimals": 6}, "names no token"),
        ({"token_decimals": 6, "value_unit": "wei"}, "either"),
    ],
)
def test_options_that_cannot_apply(options, message):
    with pytest.raises(InputError, match=message):
        load(LOG, **options)


def test_the_choice_reaches_the_cache_the_summary_and_the_manifest(tmp_path, monkeypatch):
    monkeypatch.setenv("CGL_SWEEP_CACHE", str(tmp_path / "cache"))
    path, labels = saved(tmp_path / "tokens.csv", BOTH), saved(tmp_path / "phishing.txt", A)
    add_data_options(parser := argparse.ArgumentParser())
    flags = data_of(parser.parse_args(f"--data {path} --labels {labels} --token USDT".split()))
    assert load_network(sweep.Data(path, labels, token="DAI")).amount.sum() == 1235.75
    for network in (load_network(flags), load_network(flags)):
        summary = summarise(
            PhishingBenchmark(network), parse_settings({"stages": 1}).benchmark.fields
        )
        shown = json.loads(json.dumps(summary))
        assert (shown["total_value"], shown["value_unit"]) == (1255.75, f"USDT ({ONE})")
        assert "Total value: 1,255.75 USDT" in network_text(summary | {"notes": []})
        assert Source.of("tokens", network, parse_settings({})).entry.value_unit == f"USDT ({ONE})"


@pytest.mark.parametrize(
    ("column", "own", "other", "unit"),
    [
        ("chain", "ethereum", "polygon", "coins on polygon"),
        ("Blockchain", ["Ethereum", "ETH", "", "mainnet"], "BSC", "coins on bsc"),
        ("chain_id", 1.0, 137.0, "coins on chain 137"),
    ],
)
def test_several_chains_are_refused_until_one_is_chosen(tmp_path, column, own, other, unit):
    log = pd.concat([LOG.assign(**{column: own}), LOG[:3].assign(**{column: other})])
    path, name = saved(tmp_path / "log.csv", log), unit.split()[-1]
    with pytest.raises(InputError, match=f"2 chains.*--chain.*\n  ethereum: 4 rows\n  {name}: 3"):
        load(path)
    network = load(path, chain="ethereum")
    assert (network.fingerprint, network.reading.value_unit) == (fingerprint(), "ether")
    assert network.reading.dropped["other_chains"] == 3
    network = load(path, chain=name)
    assert (network.fingerprint, network.reading.value_unit) == (fingerprint(LOG[:3]), unit)


def test_a_token_is_chosen_within_its_chain():
    log = pd.concat([EXPORT.assign(network="base"), BOTH.assign(network="bsc")])
    add_data_options(parser := argparse.ArgumentParser())
    chain = data_of(parser.parse_args(["--chain", "Base"])).chain
    assert load(log, chain=chain).reading.value_unit == f"USDT ({ONE}) on base"
    assert load(log, chain="bsc", token="DAI").fingerprint == fingerprint(LOG[:3])
    with pytest.raises(InputError, match="2 chains"):
        load(log, token="USDT")
    with pytest.raises(InputError, match="no transfer on the chain 'tron'"):
        load(log, chain="tron")
    assert len(load(log.assign(usd=1, Txhash=range(11)), columns={"value": "usd"}).time) == 11
