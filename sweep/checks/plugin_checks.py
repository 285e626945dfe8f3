"""What a plug-in must keep to, if its rows are to be as trustworthy as the built-in ones."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cgl import benchmarks, gnns
from cgl.common.errors import InputError
from cgl.io.request import Data
from cgl.learners.gnn.engines import Engines
from cgl.plugins.loading import bundle_of
from cgl.settings import Settings, schema_of
from cgl.settings.declaration import Declaration
from sweep.checks.examples import QUICK, Example, built_in_examples
from sweep.checks.held_out import blind_to_rows, judged_alone, search_kept_apart
from sweep.config.sources import build, read

_ROUNDING = 0.002  # by how much two engines' probabilities may differ on average
Check = Callable[[], str]  # says what is wrong, or nothing


def verdicts(declared: list[Declaration], data: Data) -> Iterator[tuple[str, str, str]]:
    """For each plug-in and promise: its name, the promise, and what is wrong, if anything."""
    checks = {"strategy": _strategy, "gnn": _model, "benchmark": _benchmark, "reader": _reader}
    for each in declared:
        for promise, check in checks[each.kind](_Subject(declared, each, data)):
            try:
                fault = check()
            except Exception as error:
                fault = bundle_of(each).explain(error)
            yield each.name, promise, fault


class _Subject:
    """One plug-in, and the settings and data to try it with."""

    def __init__(self, declared: list[Declaration], own: Declaration, data: Data) -> None:
        self.schema, self.own, self.data = schema_of(declared), own, data

    def settings(self, example: Example | None = None, **fields: Any) -> Settings:
        quick = {n: v for n, v in QUICK.items() if n not in self.schema.taken_by_plugins}
        chosen = quick | {"epochs": 3, self.own.kind: self.own.name}
        return self.schema.parse(chosen | (example.fields if example else {}) | fields)

    def examples(self) -> list[tuple[Example, Settings]]:
        """All that it can run on, with dense and with sparse features.

        Samples that are pairs cannot be made or thinned, so a strategy must ask for those.
        """
        found, kinds = [], self.own.sample_kinds or ("node", "subgraph")
        for example in built_in_examples(self.schema):
            if self.own.kind == "strategy" and example.benchmark.sample_kind not in kinds:
                continue
            with suppress(InputError):
                found.append((example, self.settings(example)))
        # Some checks take only the first, and a sampled one could not compare the engines. Separate
        # tasks would hide a fault in a term that spans the classes.
        found.sort(key=lambda each: "scenario" in each[0].fields)
        return sorted(found, key=lambda each: each[1].active_training.get("sample_above", -1))


def _on_each_example(example: Example, settings: Settings) -> Iterator[tuple[str, Check]]:
    place = f"on the {settings.benchmark.name} benchmark, with {example.name}"
    yield f"repeats itself {place}", partial(_repeats, example, settings)
    hooks = set(settings.strategy.declared.hooks)
    sees_held_out = not (settings.has_gnn and settings.graph_layers)
    sees_held_out |= bool(hooks & {"predict", "extra_inputs"})
    if sees_held_out:
        yield f"judges each held-out sample alone {place}", partial(judged_alone, example, settings)
        if settings.benchmark.task.samples_are_rows:
            yield f"reads no label from a node's row {place}", partial(blind_to_rows, settings)


def _strategy(subject: _Subject) -> Iterator[tuple[str, Check]]:
    for example, settings in (examples := subject.examples()):
        yield from _on_each_example(example, settings)
    example, settings = examples[0]
    if settings.has_gnn:
        gnn = next(each for each in gnns.taking("node").values() if each.normalises)
        other = subject.settings(example, engine="torch", gnn=gnn.name)
        yield f"runs on the torch engine, with {gnn.display_name}", partial(_runs, example, other)
        # A model of pairs' history runs on torch alone, so a GNN takes its place here.
        model = settings.model.gnn if settings.graph_layers else "gcn"
        if not subject.settings(example, gnn=model).needs_torch:
            promise = "gives one result on the compiled and the torch engine"
            yield promise, partial(_engines_agree, subject, example, model)


def _model(subject: _Subject) -> Iterator[tuple[str, Check]]:
    for example, settings in subject.examples():
        yield from _on_each_example(example, settings)
        if not settings.benchmark.task.shares_graph:
            single = subject.settings(example, batch_size=1, epochs=1)
            promise = "judges each graph alone, whatever else is in the batch"
            yield promise, partial(_alone, example, settings)
            yield "trains on batches of one graph", partial(_runs, example, single)
            yield (
                "gives EWC its gradients",
                partial(_runs, example, subject.settings(example, strategy="ewc")),
            )


def _benchmark(subject: _Subject) -> Iterator[tuple[str, Check]]:
    settings = subject.settings(strategy="naive")
    kind = settings.benchmark.code

    def example() -> Example:
        return Example("", kind(kind.load(subject.data)), {})

    def same_stages() -> str:
        first, second = (pickle.dumps(build(example().benchmark, settings, 0)) for _ in range(2))
        return "" if first == second else "one seed gave two datasets; draw only from `seed`"

    yield "builds the same stages twice from one seed", same_stages
    yield "tests no sample that guides a search", lambda: search_kept_apart(example(), settings)
    yield "can be trained on", lambda: _runs(example(), settings)


def _reader(subject: _Subject) -> Iterator[tuple[str, Check]]:
    def check() -> str:
        first, second = (read(subject.data, subject.settings()) for _ in range(2))
        next(each for each in benchmarks.known().values() if each.suits(first))(first)
        return "" if first.fingerprint == second.fingerprint else "two readings differ"

    yield "reads the same valid data twice", check


def _runs(example: Example, settings: Settings) -> str:
    return "" if example.run(settings).steps else "it never trained"


def _repeats(example: Example, settings: Settings) -> str:
    first, _, again = (example.run(settings, seed).scores for seed in (0, 1, 0))
    if first.equals(again):
        return ""
    return (
        "one seed gave two results. Draw only from the generator that is handed in (in a model, "
        "from torch's), and keep state on the object, not on its class or module"
    )


def _engines_agree(subject: _Subject, example: Example, gnn: str) -> str:
    """Without dropout, the engines differ only in rounding, which a few epochs leave small."""
    fast, plain = (
        example.run(subject.settings(example, gnn=gnn, engine=engine, dropout=0)).scores
        for engine in ("compiled", "torch")
    )
    if (gap := np.abs(fast - plain).mean()) <= _ROUNDING:
        return ""
    return (
        f"their predicted probabilities differ by {gap:.3f} on average. Either the strategy "
        "magnifies rounding, or an engine is wrong; until you know which, set engine = torch"
    )


def _alone(example: Example, settings: Settings) -> str:
    dataset: Any = build(example.benchmark, settings := settings.settled(), 0)
    graphs, sizes = dataset.stages[0]["train"], (dataset.features, dataset.classes)
    state = Engines(settings, *sizes, example=dataset.example).initial_state(seed=0)
    together, apart = (
        Engines(each, *sizes, example=dataset.example).of([graphs]).logits(state)
        for each in (settings, settings.changed(batch_size=1))
    )
    if together.shape != (len(graphs), dataset.classes):
        return f"its logits have the shape {together.shape}, not [graphs, classes]"
    if np.allclose(together, apart, rtol=1e-3, atol=1e-3 * np.abs(apart).mean()):
        return ""
    return "in evaluation mode, a graph's logits depend on its batch, or on chance"
