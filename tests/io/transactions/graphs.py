"""A small graph in XBlock's layout. Run this under an old networkx to write its pickles again."""

import pickle
import sys
from pathlib import Path

EDGES = [
    ("0xAA", "0xbb", 1.5, 1500000000.0),
    ("0xAA", "0xbb", 1.5, 1500000000.0),
    ("0xbb", "0xcc", 0.0, 1500086400.0),
    ("0xcc", "0xcc", 2000.0, 1500172800.0),
]


def graph(nx, number=float):
    made = nx.MultiDiGraph()
    for node in ("0xAA", "0xbb", "0xcc", "0xdd"):
        made.add_node(node, isp=int(node in ("0xAA", "0xdd")))
    for u, v, amount, timestamp in EDGES:
        made.add_edge(u, v, amount=number(amount), timestamp=number(timestamp))
    # Once used, these views are kept on the graph, and pickled with it.
    _ = made.nodes, made.edges, made.in_edges, made.adj, made.pred, made.succ
    _ = made.degree, made.in_degree, made.out_degree
    return made


if __name__ == "__main__":
    import networkx

    for protocol in (0, 2, 4):
        path = Path(sys.argv[1], f"{networkx.__version__}-protocol-{protocol}.pkl")
        try:
            path.write_bytes(pickle.dumps(graph(networkx), protocol))
        except TypeError as error:
            print(f"{path.name}: {error}")
