import json
from pathlib import Path

from tests.commands import small_network

EXAMPLES = Path(__file__).parents[2] / "examples"


def write_json_lines(folder):
    """The small network, as the example reader wants it."""
    network = small_network()
    columns = network.sender, network.receiver, network.time.astype(int), network.amount
    rows = (
        {
            "sender": network.accounts[sender],
            "receiver": network.accounts[receiver],
            "time": time,
            "eth": eth,
            "scam": bool(network.label[receiver] == 1),
        }
        for sender, receiver, time, eth in zip(*(each.tolist() for each in columns), strict=True)
    )
    (path := folder / "transfers.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path
