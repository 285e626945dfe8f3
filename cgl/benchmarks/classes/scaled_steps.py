"""The steps of a growing graph whose features are scaled stage by stage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cgl.common.arrays import Features
from cgl.graphs.node_graph import Step


@dataclass(frozen=True, eq=False)
class ScaledSteps(Sequence[Step]):
    """`steps`, each with its own matrix of `features`."""

    steps: Sequence[Step]
    features: list[Features]

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: Any) -> Any:
        step = self.steps[index]
        return replace(step, graph=replace(step.graph, x=self.features[index]))
