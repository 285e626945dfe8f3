"""The built-in models of a pair's history. Each is declared here, where no torch is imported."""

from typing import Any

from pydantic import Field

from cgl.api.part import Fields, Part, VisibleFields
from cgl.graphs.pairs import Pairs


class BuiltInPairModel(Part):
    """Calling the class makes its `PairModel`, as calling a plug-in's does."""

    sample_kinds = ("pair",)


class HistoryModel(BuiltInPairModel):
    """An MLP of `layers` × (linear, ReLU, dropout) on the features of a pair's history.

    Where nodes have features, it also reads the cosine of the two ends'. It reads none of edges.
    """

    name = "history"
    display_name = "History MLP"
    unused_fields = (({}, ["heads"]),)

    def __new__(cls, settings: VisibleFields, example: Pairs) -> Any:
        from cgl.tasks.link.models.history import HistoryMLP

        return HistoryMLP(settings, example)


class TPNetFields(Fields):
    """The settings of TPNet. The defaults are its authors' for UCI.

    Fields:
        tpnet_decay: An edge of a walk weighs exp(−this × its age), in the unit of the data's times.
            The authors have 1e-7 on UCI and 1e-6 on Enron, whose times are seconds.
        tpnet_dim: The length of the random projections. The authors take 10 × ⌊ln(2 × events)⌋,
            which is 110 on UCI and 120 on Enron.
        tpnet_neighbours: How many of each end's latest events the mixer reads.
        tpnet_batch: How many events enter the projections together. A pair's walks lack the events
            of the batch that is not yet full at its moment.
        tpnet_bfloat16: Encode the ends in bfloat16, with about three significant digits. That is
            faster on a CPU with instructions for it, and much slower on others.
    """

    tpnet_decay: float = Field(1e-7, ge=0)
    tpnet_dim: int = Field(110, ge=1, le=4096)
    tpnet_neighbours: int = Field(20, ge=2, le=1000)
    tpnet_batch: int = Field(200, ge=1, le=10**6)
    tpnet_bfloat16: bool = False


class TPNetModel(BuiltInPairModel):
    """TPNet (Lu et al., 2024): an MLP-Mixer of `layers` layers over each end's latest events.

    It reads each event's time and features, its partner's features, and the time-decayed counts of
    walks of up to three edges that relate the partner to both ends. The counts are estimated by
    random projections. As in the authors' code, the mixer sees every strictly earlier event, and
    the walks see whole batches of events. From the same weights and inputs, its logits equal those
    of that code (lxd99/TPNet 7dd0cf4) to 10⁻⁵. It differs in these ways:

    - Batches count from the stream's first event. Theirs begin anew with validation and testing.
    - The walks know no event at the pair's own time. Theirs do if it fell in an earlier batch.
    - The walks and the mixer read one history. In testing, their walks lack the events that were
      held out of training, which their mixer sees.
    - The random vectors are the same in all epochs and seeds. Theirs are drawn in each epoch.
    - Ends with no event yet share one random vector as sources, and one as targets.
    - A missing event is dated to the stream's first event. Theirs is dated to the time 0.
    - The last mixer's last linear map comes after the mean over the events, and has no dropout.
    """

    name = "tpnet"
    display_name = "TPNet"
    Fields = TPNetFields
    unused_fields = (({}, ["heads"]),)

    def __new__(cls, settings: VisibleFields, example: Pairs) -> Any:
        from cgl.tasks.link.models.tpnet import TPNet

        return TPNet(settings, example)


MODELS: tuple[type[Part], ...] = (HistoryModel, TPNetModel)
