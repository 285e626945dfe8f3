"""What a task makes its model from."""

from collections.abc import Callable
from dataclasses import dataclass

from cgl import gnns
from cgl.api.model import Model
from cgl.api.network_settings import ModelSettings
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
    plugin: Callable[[], Model] | None  # makes a user's model, if the field names one
    encodes: bool  # whether the model gives node embeddings, and not logits

    def on_nodes(
        self, stacked: type[Stacked] = Stacked, encoded: type[Encoded] = Encoded
    ) -> Network:
        """A built-in GNN or a user's encoder, in one of these classes. They classify nodes."""
        sizes = self.features, self.classes, self.extra
        if self.plugin:
            return encoded(self.plugin(), *sizes)
        return stacked(gnns.known()[self.settings.gnn], self.settings, *sizes)
