"""The metrics and words of the link benchmark's report."""

from cgl.benchmarks.links.dataset import FIRST_PREDICTED
from cgl.benchmarks.words import Facts, ReportWords, name_of, size_of
from cgl.common.phrases import listed
from cgl.evaluation.definitions import Definition
from cgl.tasks.link.metrics import DESCRIPTIONS


class LinkWords(ReportWords):
    """A metric's plain name is its mean on the next stage."""

    sample = "pair"
    tests_future = True
    first_scored = FIRST_PREDICTED
    main: tuple[str, ...] = ("MRR", "historical-MRR", "new-MRR", "MRR-BWT")
    quality = "MRR"
    across = "dataset"
    references: tuple[str, ...] = (
        *("edgebank", "recency", "popularity", "decayed_popularity", "common_neighbours"),
    )
    rivalled_by_references = True
    scale_fields: tuple[str, ...] = ("rivals", "hits_k")

    @property
    def metrics(self) -> dict[str, Definition]:
        found = {}
        for name, description in DESCRIPTIONS.items():
            ahead = f"the mean of M[j − 1, j] over the tested j, where M holds {description}"
            back = f"the mean of M[T, j] − M[j, j] over the tested j < T, for the M of {name}"
            found[name] = Definition(f"{name} on the next stage", 1, ahead)
            found[f"{name}-BWT"] = Definition(f"Backward transfer of {name}", 1, back, -1)
        return found

    def matrix(self, facts: Facts) -> str:
        return (
            "M[i, j] is a metric of the targets of stage j, read on the graph before that stage by "
            "the model that stage i left: of all of them for i = j − 1, and of the held-out ones "
            f"for i ≥ j. There are T = {facts.stage_counts()} stages, and those after the first "
            f"{self.say(facts, 'search_stages')} are tested."
        )

    def protocol(self, facts: Facts) -> str:
        return f"links of the next stage, ranked among {_rivals(facts)}"

    def methods(self, facts: Facts) -> str:
        streams = listed(
            f"{name_of(data, 'stream')} ({size_of(data)}; fingerprint {data.fingerprint[:12]}) in "
            f"{facts.stage_counts(value)} stages"
            for value, data in facts.datasets.items()
        )
        lengths = facts.used("stage_length")
        sizes = listed((f"the length {n:g}" if n else "nearly equal size" for n in lengths), "or")
        return (
            f"We predicted the links of {streams} of {sizes}, after the live update of "
            "ROLAND (You, Du and Leskovec, 2022). A stage's targets were its distinct ordered "
            "pairs whose two ends had an earlier edge. The model that the stage before had left "
            "scored them from the edges of the earlier stages alone: a GNN on their undirected "
            "graph, by an MLP on the two embeddings and their product, and a model of a pair on "
            "its history. It then trained on them, from those same edges, with random negatives "
            f"({self.say(facts, 'negatives_per_target')} for each) that each stage drew anew. "
            "The share "
            f"{self.say(facts, 'held_out_share')} of the pairs never "
            f"trained, and served to score old stages again. A target was ranked among "
            f"{_rivals(facts)}, which were known nodes other than its source and the source's "
            "targets, from the targets' side where a graph has two. An edge with no direction was "
            "a target in both. A tie counted half. "
            "Historical rivals (Poursafaei et al., 2022) were the "
            "source's earlier partners that were not among its targets. Hits@k has k = "
            f"{self.say(facts, 'hits_k')}. Any search saw only the first "
            f"{self.say(facts, 'search_stages')} stages, and all rows of the tables use the later "
            "ones."
        )


def _rivals(facts: Facts) -> str:
    """Their number for each stream, since sampled and full ranks cannot be compared."""

    def phrase(sizes: list[int]) -> str:
        return listed((f"{n:,} sampled rivals" if n else "all rivals" for n in sizes), "or")

    sizes = {name: phrase(facts.used("rivals", name)) for name in facts.datasets}
    if len(set(sizes.values())) == 1:
        return phrase(facts.used("rivals"))
    return listed(f"{each} ({name})" for name, each in sizes.items())
