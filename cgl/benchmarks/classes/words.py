"""The metrics and words of the class-incremental benchmark's report."""

from typing import Any, ClassVar

from cgl.benchmarks.words import Facts, ReportWords, shares, staged_graphs
from cgl.common.phrases import listed


class ClassWords(ReportWords):
    """This literature has other names for ACC and BWT, and the captions say so."""

    sample = "node"
    main = ("ACC", "BWT")
    labelled = ("dataset", "edges", "strategy", "gnn")
    across = "edges"
    references = ("majority", "nearest_mean")
    other_names: ClassVar = {
        "ACC": "This literature calls ACC “AP”.",
        "BWT": "This literature calls BWT “AF”.",
        "AP": "This is not the “AP” of CGLB, which is our ACC.",
    }
    phrases: ClassVar = {
        "scenario": {"class": "class-incremental", "task": "task-incremental"},
        "class_order": {"label": "the order of their labels", "random": "each seed's random order"},
        "edges": {
            "keep": "kept",
            "drop": "dropped",
            "whole": "all visible from the first stage on",
        },
        "balance": {
            "weight": "classes weighted equally in the loss and in the accuracy, as in CGLB",
            "none": "plain loss and plain accuracy, as in CaT",
        },
    }

    def matrix(self, facts: Facts) -> str:
        return (
            "R[i, j] is the accuracy on the test nodes of stage j's classes after training on "
            f"stage i, and T = {facts.stage_counts()}."
        )

    def protocol(self, facts: Facts) -> str:
        return f"{self.say(facts, 'scenario')}, with {self.say(facts, 'balance')}"

    def leaks(self, fields: Any) -> list[str]:
        if fields.edges == "whole":
            return ["every stage sees the features and edges of the nodes of later classes"]
        if (fields.scenario, fields.edges) != ("class", "drop"):
            return []
        return ["with the edges between stages dropped, a test node's neighbours tell its stage"]

    def methods(self, facts: Facts) -> str:
        graphs = staged_graphs(facts)
        return (
            f"We classified the nodes of {graphs}. Each stage brought "
            f"{self.say(facts, 'classes_per_stage')} new classes, in "
            f"{self.say(facts, 'class_order')}, and edges between stages were "
            f"{self.say(facts, 'edges')}. {_splits(facts)} The setting "
            f"was {self.protocol(facts)}. A class-incremental model predicts among all classes so "
            "far, and a task-incremental one among those of the node's own stage."
        )


def _splits(facts: Facts) -> str:
    """A sentence for each kind of split that the cells have."""
    sentences = []
    if facts.used("val_share"):
        sentences.append(f"Each class was split into {shares(facts)}.")
    if facts.used("train_count"):
        train, val = (listed(facts.used(each), "or") for each in ("train_count", "val_count"))
        sentences.append(
            f"We drew {train} training and {val} validation nodes from all classes together, and "
            "tested on the rest."
        )
    return " ".join(sentences)
