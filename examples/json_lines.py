"""A data reader: transfers as lines of JSON, of which the smallest can be left out.

A line is like {"sender": "a", "receiver": "b", "time": 1500000000, "eth": 0.5, "scam": true}, where
`scam` says that the receiver is a phishing account. Plain JSON Lines need no reader; this one
shows how a reader takes its labels from the rows and offers a field that a grid can sweep.
"""

from pathlib import Path

import pandas as pd

from sweep import Data, plugin


class JsonLines(plugin.Reader):
    name = "jsonl"

    class Fields(plugin.Fields):
        least_eth: float = plugin.Field(0.0, ge=0)

    def read(self, paths: list[Path]) -> Data:
        rows = pd.concat(pd.read_json(path, lines=True, precise_float=True) for path in paths)
        phishing = rows.loc[rows["scam"], "receiver"].unique().tolist()
        columns = {"from": "sender", "to": "receiver", "timestamp": "time", "value": "eth"}
        return Data(rows[~(rows["eth"] < self.settings.least_eth)], phishing, columns=columns)
