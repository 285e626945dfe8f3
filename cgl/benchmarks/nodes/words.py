"""The metrics and words of the node benchmark's report."""

from typing import ClassVar

from cgl.benchmarks.future import FutureWords
from cgl.benchmarks.transactions.fields import NETWORK_PHRASES
from cgl.benchmarks.words import (
    DataFacts,
    Facts,
    ReportWords,
    name_of,
    shares,
    size_of,
    staged_graphs,
    unit_of,
)
from cgl.common.phrases import listed
from cgl.evaluation.definitions import DEFINITIONS

_FORMULAS = {
    name: DEFINITIONS[name].formula.replace("test samples", "test nodes")
    for name in ("FM", "F1", "ROC-AUC", "AP")
} | {
    "Final": "the accuracy on all test nodes of the last stage",
    "ACC": "the mean of R[T, j] over the stages j that have test nodes left",
    "PM": "the accuracy on all test nodes present in a stage, averaged over the stages",
}


class NodeWords(ReportWords):
    """The CCC paper's metrics lead, since a stage can bring too few test nodes for ACC."""

    sample = "node"
    main: tuple[str, ...] = ("PM", "FM", "ACC", "BWT")
    quality = "PM"
    side_by_side: tuple[str, ...] = ("PM", "FM")
    across = "dataset"
    formulas: ClassVar = _FORMULAS
    left_out: tuple[str, ...] = ("NEXT", "AUT")
    phrases: ClassVar = NETWORK_PHRASES
    convergence_note = (
        "A stage that brings no test node is first left out of R, so the next one's terms span "
        "both. The terms end once a group has lost all its test nodes."
    )

    def matrix(self, facts: Facts) -> str:
        return (
            "R[i, j] is the accuracy after stage i on the test nodes that appeared in stage j and "
            f"are still present, and T = {facts.stage_counts()}. Means leave out a group with no "
            "such node."
        )

    def protocol(self, facts: Facts) -> str:
        return "node stream, with one split of the nodes"

    def methods(self, facts: Facts) -> str:
        datasets = facts.datasets

        def described(value: str, data: DataFacts) -> str:
            split = "its own split" if data.own_split else "a random split"
            return (
                f"{name_of(data, 'graph')} ({size_of(data)}; {unit_of(data)}"
                f"fingerprint {data.fingerprint[:12]}) in {facts.stage_counts(value)} stages, "
                f"with {split} of the nodes"
            )

        drawn = f" A random split has, in expectation, {shares(facts)}."
        networks = (
            f" A network of transactions had {self.say(facts, 'component')} cut into stages with "
            f"{self.say(facts, 'partition')}; its node features were scaled by log(1 + x)."
        )
        return (
            f"We classified the nodes of {listed(described(*e) for e in datasets.items())}."
            + drawn * any(not each.own_split for each in datasets.values())
            + networks * any("transactions" in each.counts for each in datasets.values())
            + " A stage trained in one batch on the training nodes that its changes touched (only "
            "the new ones where train_nodes = new; also those within region_hops of them for "
            "region; all that were present for all, and for retraining), and on what the strategy "
            "replayed. It was then scored on all test nodes present, on the whole snapshot."
        )


class NodeFutureWords(FutureWords, NodeWords):
    """Under the protocol `future`."""

    def protocol(self, facts: Facts) -> str:
        return "node stream, tested on the future"

    def methods(self, facts: Facts) -> str:
        graphs = staged_graphs(facts)
        return (
            f"We classified the nodes of {graphs}. {self.timing(facts, 'stages')} A node was "
            "scored on the graph of the stage in which it arrived. TESSERACT's other two rules "
            "were not enforced: a stage could lack a class, and every metric has the classes at "
            "the shares that they had among the labelled nodes."
        )
