"""What a task makes its model from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cgl import gnns
from cgl.api.network_settings import ModelSettings
from cgl.graphs.sample_set import SampleSet
from cgl.models.classifier import Classifier, Head
from cgl.models.encoded import Encoded
from cgl.models.network import Network
from cgl.models.stacked import Stacked


@dataclass(frozen=True)
class Recipe:
    """The model that the field `gnn` names, and its sizes."""

    settings: ModelSettings
    features: int  # the width of the input
    classes: int  # that of the logits
    extra: int  # how many further inputs the classifier has
    plugin: Callable[..., Any] | None  # makes a model with a class of its own, if that is named
    encodes: bool  # whether the model gives node embeddings, and not logits
    example: SampleSet | None = None  # as `Dataset.example`
    edge_width: int = 0  # how many features of each edge the model gets
    classes_are_new: bool = False  # as the `Dataset` has it

    def on_nodes(
        self,
        stacked: type[Stacked] = Stacked,
        encoded: type[Encoded] = Encoded,
        head: Head = Classifier,
    ) -> Network:
        """A built-in GNN or a user's encoder, in one of these classes. They classify nodes."""
        sizes = self.features, self.classes, self.extra, self.edge_width, head
        if self.plugin:
            return encoded(self.plugin(self.features, self.classes), *sizes)
        return stacked(gnns.known()[self.settings.gnn], self.settings, *sizes)
