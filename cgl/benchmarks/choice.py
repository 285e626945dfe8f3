"""Which benchmark serves which data."""

from cgl.benchmarks.nodes import NodeBenchmark
from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.data.network import Network
from cgl.data.stream import Stream
from cgl.errors import InputError

Benchmark = PhishingBenchmark | NodeBenchmark


def benchmark_for(data: Network | Stream, name: str) -> Benchmark:
    """The benchmark `name` on `data`. A network of transactions serves both."""
    if name == "nodes":
        return NodeBenchmark(data)
    if isinstance(data, Stream):
        raise InputError(
            "this is a node stream, and the phishing benchmark needs transactions; "
            "use --grid ccc, or benchmark = nodes in a grid of your own"
        )
    return PhishingBenchmark(data)
