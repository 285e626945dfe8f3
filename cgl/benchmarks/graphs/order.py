"""Which classes arrive in which stage, and which samples they bring."""

import numpy as np

from cgl.benchmarks.graphs.fields import GraphFields
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError, unknown
from cgl.common.phrases import listed
from cgl.io.collections.collection import GraphCollection

DROPPED = -1


class Numbering:
    """One number for each class of each column, which is the same in every scenario.

    The columns of two classes come first, so that the t-th of them has the classes 2t and 2t + 1.
    """

    def __init__(self, data: GraphCollection) -> None:
        #: By column, the numbers of its classes.
        self.of_column: dict[int, np.ndarray] = {}
        self.names: list[str] = []
        for column in sorted(range(len(data.columns)), key=lambda c: len(data.classes[c]) != 2):
            self.of_column[column] = len(self.names) + np.arange(len(data.classes[column]))
            prefix = f"{data.columns[column]}=" if len(data.columns) > 1 else ""
            self.names += [prefix + each for each in data.classes[column]]


class Order:
    """The stages of a scenario. Raises `InputError` if the data cannot make two of them."""

    def __init__(self, data: GraphCollection, settings: GraphFields) -> None:
        self._data, self._settings = data, settings
        numbering = Numbering(data)
        self.class_names, self._of_column = numbering.names, numbering.of_column
        #: Of each class, how many graphs it has.
        self.sizes = np.zeros(len(self.class_names), np.int64)
        for column, own in self._of_column.items():
            labels = data.labels[:, column]
            self.sizes[own] = np.bincount(labels[labels != UNLABELLED], minlength=len(own))
        self.notes: list[str] = []
        #: The columns that take part, and the classes that each stage brings.
        self.columns, self.stages = (
            self._tasks() if settings.scenario == "labels" else self._turns()
        )
        #: From 0. It ends with the last class that takes part.
        self.stage_of_class = np.full(self.stages.max() + 1, DROPPED)
        self.stage_of_class[self.stages] = np.arange(len(self.stages))[:, None]

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The graph and the class of each sample, column by column in the order of the file."""
        labels = self._data.labels[:, self.columns].T
        place, graph = np.nonzero(labels != UNLABELLED)
        firsts = np.array([self._of_column[column][0] for column in self.columns])
        y = firsts[place] + labels[place, graph]
        takes_part = np.isin(y, self.stages)
        return graph[takes_part], y[takes_part]

    def _tasks(self) -> tuple[list[int], np.ndarray]:
        """Each column of two classes is a stage."""
        data, least = self._data, self._settings.min_class_size
        binary = [column for column, own in enumerate(data.classes) if len(own) == 2]
        columns = [each for each in binary if self.sizes[self._of_column[each]].min() >= least]
        if len(columns) < 2:
            raise InputError(
                f"the scenario labels needs two columns that have two classes of at least {least} "
                f"graphs each, and the data have {len(columns)}; lower min_class_size, or use "
                "scenario = class or task"
            )
        if others := [name for c, name in enumerate(data.columns) if c not in binary]:
            self.notes.append(
                f"These columns do not have two classes, and so are no tasks: {listed(others)}."
            )
        if rare := [own for c in binary for own in self._of_column[c] if self.sizes[own] < least]:
            self.notes.append(
                f"These classes have fewer than {least} graphs, so their columns are dropped: "
                f"{self._named(np.array(rare))}."
            )
        return columns, np.array([self._of_column[column] for column in columns])

    def _turns(self) -> tuple[list[int], np.ndarray]:
        """The classes of one column arrive a few at a time."""
        least, per_stage = self._settings.min_class_size, self._settings.classes_per_stage
        column = self._column()
        own = self._of_column[column]
        usable, small = own[self.sizes[own] >= least], own[self.sizes[own] < least]
        if len(usable) < 2 * per_stage:
            raise InputError(
                f"two stages of {per_stage} classes need {2 * per_stage}, and the column "
                f"{self._data.columns[column]} has {len(usable)} with at least {least} graphs; "
                "lower classes_per_stage or min_class_size"
            )
        used, left_over = np.split(usable, [len(usable) // per_stage * per_stage])
        if len(small):
            self.notes.append(
                f"These classes have fewer than {least} graphs, and are dropped: "
                f"{self._named(small)}."
            )
        if len(left_over):
            self.notes.append(
                f"These classes fill no whole stage, and are dropped: {self._named(left_over)}."
            )
        return [column], used.reshape(-1, per_stage)

    def _column(self) -> int:
        columns, name = self._data.columns, self._settings.label_column
        if name:
            if name not in columns:
                raise InputError(unknown("label_column", name, columns))
            return columns.index(name)
        many = [column for column, own in enumerate(self._data.classes) if len(own) > 2]
        if len(columns) > 1 and len(many) != 1:
            raise InputError(
                f"the scenario {self._settings.scenario} reads one column of labels; set "
                f"label_column to {listed([columns[each] for each in many] or columns, 'or')}"
            )
        return many[0] if many else 0

    def _named(self, classes: np.ndarray) -> str:
        return listed(f"{self.class_names[each]} (size {self.sizes[each]:,})" for each in classes)
