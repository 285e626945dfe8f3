"""A network as the tables that a user would give."""

import pandas as pd


def tables(network):
    names = network.accounts
    ends = {"from": names[network.sender], "to": names[network.receiver]}
    transactions = pd.DataFrame(ends | {"timestamp": network.time, "value": network.amount})
    labels = pd.DataFrame({"address": names, "label": network.label})
    return transactions, labels[labels["label"] >= 0]
