"""The fields of the benchmark of whole graphs."""

from typing import Literal

from cgl import api


class GraphFields(api.Fields):
    """The settings of the benchmark of whole graphs.

    Fields:
        scenario: With `class`, the classes of one label column arrive in turn, and a model predicts
            among all classes so far. With `task`, it predicts among those of the graph's own stage.
            With `labels`, each column of two classes is one task on the same graphs. The default is
            `class` for data with one label column, and `labels` for data with several.
        label_column: The column that `class` and `task` read. It need not be named if the data have
            only one, or only one with more than two classes.
        classes_per_stage: Classes that fill no whole stage at the end are dropped.
        min_class_size: A class with fewer graphs is dropped, and under `labels` its column is.
        edge_features: Give the features of the edges to the GNNs that read them, and add to each
            node's features their sum over the edges that arrive at it.
        balance: With `weight`, classes count equally in the loss and in the accuracy. With `none`
            they count by their size.
        split: `stratified` keeps all copies of a graph in one split, and gives each split its share
            of every class. `cglb` ignores copies, and holds out 10% twice. It cuts each class in
            the order of the file, and under `labels` all graphs at random from the trial's seed.
        val_share: The share of each class that is held out for validation, and one graph at least.
        test_share: The share of each class that is held out for testing, and one graph at least.
        split_seed: Draws the validation graphs. The trial's seed draws the test graphs from the
            rest, so no seed tests a graph that guided a search.
    """

    scenario: Literal["class", "task", "labels"] = "class"
    label_column: str = ""
    classes_per_stage: int = api.Field(2, ge=1, le=500)
    min_class_size: int = api.Field(10, ge=3)
    edge_features: bool = True
    balance: Literal["weight", "none"] = "weight"
    split: Literal["stratified", "cglb"] = "stratified"
    val_share: float = api.Field(0.2, gt=0, lt=1)
    test_share: float = api.Field(0.2, gt=0, lt=1)
    split_seed: int = api.Field(0, ge=0, lt=2**63)
