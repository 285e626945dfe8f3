"""Nothing later than a stage may shape what is built for it."""

from dataclasses import astuple

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import parse_settings
from tests.benchmarks.phishing.networks import random_tables


def same(one, other):
    pairs = (zip(astuple(one[split]), astuple(other[split]), strict=True) for split in one)
    return all(np.array_equal(a, b) for each in pairs for a, b in each)


@given(
    st.integers(0, 10_000),
    st.integers(1, 2),
    st.sampled_from(["new", "reappearing", "all"]),
    st.fixed_dictionaries(
        {
            "protocol": st.sampled_from(["paper", "strict"]),
            "edges": st.sampled_from(["keep", "drop"]),
            "hops": st.integers(1, 2),
        }
    ),
)
def test_later_transactions_change_no_earlier_stage(seed, kept, centres, fields):
    transactions, labels = random_tables(seed)
    settings = parse_settings(fields | {"stages": 3, "max_neighbours": 3}).benchmark.fields
    before = PhishingBenchmark(TransactionNetwork.from_tables(transactions, labels))
    cut = before.stages(settings).start[kept]

    # After the cut: other amounts, turned edges, and old accounts dealing with brand-new ones,
    # whose names sort first and so shift every index.
    rng = np.random.default_rng(seed)
    is_early = transactions["timestamp"] < cut
    early, late = transactions[is_early], transactions[~is_early]
    turned = late.rename(columns={"from": "to", "to": "from"}).assign(value=rng.random(len(late)))
    added = late.assign(to=[f"0-new{i % 7}" for i in range(len(late))])
    added["from"] = rng.choice(early["from"], len(late))
    after = PhishingBenchmark(
        TransactionNetwork.from_tables(pd.concat([early, turned, added]), labels)
    )

    one, other = (each.build(settings, centres, seed).stages for each in (before, after))
    assert [same(a, b) for a, b in zip(one, other, strict=True)] == [i < kept for i in range(3)]
