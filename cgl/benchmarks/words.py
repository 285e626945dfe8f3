"""The metrics and words of a benchmark's report."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, Self

from cgl.common.phrases import listed, typed
from cgl.evaluation.definitions import DEFINITIONS, Definition, reduced_definitions


class DataFacts(Protocol):
    """What a manifest says of one data set."""

    name: str
    fingerprint: str
    synthetic: bool
    classes: list[str]
    counts: dict[str, int]
    own_split: bool
    value_unit: str | None


class Facts(Protocol):
    """What a report knows of its sweep."""

    @property
    def axes(self) -> list[str]:
        """The axes that name a cell."""

    @property
    def benchmark_fields(self) -> list[Any]:
        """The benchmark's settings in each cell."""

    @property
    def datasets(self) -> Mapping[str, DataFacts]:
        """The manifest's entry for each value of `dataset`."""

    @property
    def notes(self) -> list[str]:
        """What the user was told about the data."""

    def used(self, field: str, dataset: str | None = None) -> list[Any]:
        """The values that a field takes in the cells on which it bears, or in one dataset's."""

    def stage_counts(self, dataset: str | None = None) -> str:
        """How many stages the sequences have, such as `10` or `5 or 10`."""


class ReportWords:
    """These serve a user's benchmark. A built-in one overrides what it can say more exactly."""

    sample = "sample"
    #: Whether each stage is scored before it is trained on, so that its samples later train too.
    tests_future = False
    first_scored = 2  # if so, the first stage that a trained model can be scored on
    #: The name of the protocol that these words are for, if its tables mix with no other's.
    separate_protocol = ""
    #: The metrics that get intervals and tests. The first stands for quality.
    main: tuple[str, ...] = ("ACC", "BWT", "FM")
    quality = "Final ACC"  # that first one, on the axis of a figure
    #: Metrics to set side by side in the first table, which the final accuracy then follows.
    side_by_side: tuple[str, ...] = ()
    #: Every table names these axes, even where a grid fixes them.
    labelled: tuple[str, ...] = ("dataset", "strategy", "gnn")
    across = ""  # the axis that makes the columns, if not the GNN
    references: tuple[str, ...] = ("majority", "no_graph")  # the rows of `references = true`
    #: Whether those often win, so that the report says where they do.
    rivalled_by_references = False
    formulas: ClassVar[dict[str, str]] = {}
    other_names: ClassVar[dict[str, str]] = {}  # of metrics, as a sentence for their captions
    rare_class: int | None = None  # the class that tests hold far more often than real data do
    left_out: tuple[str, ...] = ("Final", "NEXT", "AUT")  # metrics that it does not report
    #: What it reports of each of the benchmark's own metrics, as `reduced_definitions` takes it.
    reductions: tuple[str, ...] = ("", "BWT")
    #: By field and value, a phrase for the methods section.
    phrases: ClassVar[dict[str, dict[Any, str]]] = {}
    #: The fields that change what a score means. Cells that differ in one are never compared.
    scale_fields: tuple[str, ...] = ()
    shared_test_remedy = ""  # how to make all strategies share their test samples
    convergence_note = ""

    def __init__(self, declared: Any) -> None:
        self.declared = declared
        #: What a search aims at by default. There are several if its cells differ in that, and
        #: none while it depends on data that have not been read.
        self.objectives: tuple[str, ...] = ("ACC",)

    def among(self, values_of: Callable[[str], list[Any]]) -> Self:
        """The words for some cells, given the values that each field has in them.

        The value `None` stands for a default that the data may still decide.
        """
        return self

    @property
    def metrics(self) -> dict[str, Definition]:
        """All that it reports, by name. Forward transfer stands apart: not every trial has it."""
        found = {
            name: each._replace(formula=self.formulas.get(name, each.formula))
            for name, each in DEFINITIONS.items()
            if name not in (*self.left_out, "FWT")
        }
        for name, description in self.own_metrics.items():
            found |= reduced_definitions(name, description, self.reductions)
        return found

    @property
    def own_metrics(self) -> dict[str, str]:
        """The description of each metric that the benchmark takes of a stage, by its name."""
        return self.declared.metrics

    def matrix(self, facts: Facts) -> str:
        """A sentence that says what R and T are."""
        return (
            "R[i, j] is the accuracy on stage j's test samples after training on stage i, "
            f"and T = {facts.stage_counts()}."
        )

    def protocol(self, facts: Facts) -> str:
        """What follows "Protocol:" under every table."""
        return f"the benchmark {self.declared.name}"

    def leaks(self, fields: Any) -> list[str]:
        """A clause for each way in which these settings of the benchmark give the answer away."""
        return []

    def methods(self, facts: Facts) -> str:
        """What the data were, how they were cut into stages, and how they were split."""
        data = listed(
            f"{name_of(each, 'data set')} (fingerprint {each.fingerprint[:12]})"
            for each in facts.datasets.values()
        )
        fields = [f"{n} = {self.say(facts, n)}" for n in self.declared.fields if facts.used(n)]
        settings = f", with {listed(fields)}" if fields else ""
        return (
            f"We ran the benchmark {self.declared.name} on {data} in {facts.stage_counts()} "
            f"stages{settings}. {self.declared.description}"
        ).strip()

    def say(self, facts: Facts, field: str) -> str:
        """The value of a field in words, or its values where cells differ."""
        phrases = [self.phrases.get(field, {}).get(each, typed(each)) for each in facts.used(field)]
        return listed(phrases, "or") + (" (by cell)" if len(phrases) > 1 else "")


class MetricWords(ReportWords):
    """These serve a user's benchmark whose task classifies nothing. Its first metric leads."""

    references = ()
    left_out = tuple(DEFINITIONS)

    def __init__(self, declared: Any) -> None:
        super().__init__(declared)
        self.quality = next(iter(declared.metrics))
        self.main = self.quality, f"{self.quality}-BWT"

    def matrix(self, facts: Facts) -> str:
        return (
            "R[i, j] is a score on stage j's test samples after training on stage i, and "
            f"T = {facts.stage_counts()}."
        )


def size_of(data: DataFacts) -> str:
    """The counts of a manifest's data entry."""
    counts = data.counts or {"classes": len(data.classes)}
    return ", ".join(f"{n:,} {'phishing' if of == 'positives' else of}" for of, n in counts.items())


def name_of(data: DataFacts, kind: str) -> str:
    """Such as `the graph cora`, or `a SYNTHETIC graph`."""
    return f"a SYNTHETIC {kind}" if data.synthetic else f"the {kind} {data.name}"


def unit_of(data: DataFacts) -> str:
    """A clause on the unit of the amounts, if the data have one."""
    return f"amounts in {data.value_unit}; " if data.value_unit and not data.synthetic else ""


def staged_graphs(facts: Facts) -> str:
    """Each graph of a sweep, with its size, its fingerprint and its number of stages."""
    return listed(
        f"{name_of(data, 'graph')} ({size_of(data)}; {unit_of(data)}fingerprint "
        f"{data.fingerprint[:12]}) in {facts.stage_counts(value)} stages"
        for value, data in facts.datasets.items()
    )


def shares(facts: Facts) -> str:
    """How the fields `val_share` and `test_share` divide the samples."""
    each = (
        f"{100 * (1 - s.val_share - s.test_share):g}% for training, {100 * s.val_share:g}% for "
        f"validation and {100 * s.test_share:g}% for test"
        for s in facts.benchmark_fields
    )
    return listed(each, "or")
