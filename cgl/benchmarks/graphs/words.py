"""The metrics and words of the report on whole graphs."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from cgl import gnns
from cgl.benchmarks.words import Facts, ReportWords, name_of, shares
from cgl.common.phrases import listed
from cgl.evaluation.scoring import MACRO_F1, Metric, roc_auc

METRICS = (
    MACRO_F1,
    Metric(
        "ROC-AUC",
        "the area under the ROC curve of each of the stage's classes against its others, averaged",
        roc_auc,
    ),
)
_OF_LABELS, _OF_CLASSES = ("ROC-AUC", "ROC-AUC-BWT"), ("ACC", "BWT")
_SCENARIOS = {
    "class": "A class-incremental model predicts among all classes so far.",
    "task": "A task-incremental model predicts among the classes of the graph's own stage.",
    "labels": "With a task for each column, the stages were the columns of two classes in the "
    "order of the file, all on the same graphs. The task was told, and an empty cell was no label.",
}


class GraphWords(ReportWords):
    """Every metric means the same in all scenarios, which differ in the metrics that lead."""

    sample = "graph"
    main: tuple[str, ...] = _OF_CLASSES
    labelled = ("dataset", "scenario", "strategy", "gnn")
    # These pool the samples of all stages, and so would set one task's scores against another's.
    left_out = (*ReportWords.left_out, "F1", "ROC-AUC", "AP")
    scale_fields = ("scenario", "label_column")
    other_names: ClassVar = {
        "ACC": "CGLB calls ACC “AP” where classes arrive in turn.",
        "BWT": "CGLB calls BWT “AF” where classes arrive in turn.",
        "ROC-AUC": "CGLB calls ROC-AUC “AP” where each column is a task.",
        "ROC-AUC-BWT": "CGLB calls ROC-AUC-BWT “AF” where each column is a task.",
    }
    phrases: ClassVar = {
        "scenario": {
            "class": "class-incremental",
            "task": "task-incremental",
            "labels": "a task for each column of labels",
        },
        "balance": {
            "weight": "classes weighted equally in the loss and in the accuracy",
            "none": "plain loss and plain accuracy",
        },
    }

    @property
    def own_metrics(self) -> dict[str, str]:
        return {each.name: each.description for each in METRICS}

    def among(self, values_of: Callable[[str], list[Any]]) -> Self:
        """ROC-AUC leads where each column is a task, and the accuracy elsewhere."""
        words, scenarios = type(self)(self.declared), set(values_of("scenario"))
        if scenarios == {"labels"}:
            words.main, words.objectives, words.quality = _OF_LABELS, ("ROC-AUC",), "Final ROC-AUC"
        elif None in scenarios:
            words.objectives = ()
        elif "labels" in scenarios:
            words.main, words.objectives = (*_OF_CLASSES, *_OF_LABELS), ("ACC", "ROC-AUC")
        return words

    def matrix(self, facts: Facts) -> str:
        return (
            "R[i, j] is the accuracy on the test graphs of stage j, by that stage's labels, after "
            f"training on stage i, and T = {facts.stage_counts()}."
        )

    def protocol(self, facts: Facts) -> str:
        return f"{self.say(facts, 'scenario')}, with {self.say(facts, 'balance')}"

    def leaks(self, fields: Any) -> list[str]:
        if fields.split != "cglb":
            return []
        found = ["CGLB's split can put copies of the same graph into two splits"]
        if fields.scenario == "labels":
            found.append("each seed draws its own validation graphs, which other seeds may test")
        return found

    def methods(self, facts: Facts) -> str:
        data = listed(
            f"{name_of(each, 'data set')} ({each.counts['graphs']:,} graphs; fingerprint "
            f"{each.fingerprint[:12]}) in {facts.stage_counts(value)} stages"
            for value, each in facts.datasets.items()
        )
        sentences = [
            f"We classified the whole graphs of {data}.",
            f"The setting was {self.protocol(facts)}.",
        ]
        if facts.used("classes_per_stage"):
            sentences.append(
                f"Where classes arrived in turn, each stage brought "
                f"{self.say(facts, 'classes_per_stage')} new ones, in the order of their labels."
            )
        sentences += [_SCENARIOS[each] for each in facts.used("scenario")]
        sentences += [
            f"A class needed {self.say(facts, 'min_class_size')} graphs to take part.",
            f"The graphs were split into {shares(facts)}, once for all stages.",
            *dict.fromkeys(map(_split, facts.benchmark_fields)),
            _edge_features(facts),
        ]
        return " ".join(sentences)


def _split(fields: Any) -> str:
    if fields.split == "stratified":
        return "The stratified split kept all copies of a graph together."
    if fields.scenario != "labels":
        return "CGLB's split cut each class in the order of the file."
    return (
        "CGLB's split drew the graphs of the columns at random from each seed, and drew again if a "
        "task had one class in a split."
    )


def _edge_features(facts: Facts) -> str:
    if not any(uses := facts.used("edge_features")):
        return "No features of edges were used."
    models = [gnn for name, gnn in gnns.known().items() if name in facts.used("gnn")]
    reading = [gnn.display_name for gnn in models if gnn.reads_edge_features]
    others = [gnn.display_name for gnn in models if gnn.display_name not in reading]
    return (
        f"Where edges have features{'' if all(uses) else ' and edge_features is true'}, each node "
        "also got their sum over the edges that arrive at it."
        + (f" {listed(reading)} also read them on the edges." if reading else "")
        + (f" {listed(others)} cannot read them there, and got only the sums." if others else "")
    )
