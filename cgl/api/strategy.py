"""The base class of every continual-learning method, built in or not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np

from cgl.api.batch import Batch
from cgl.api.context import StageContext
from cgl.api.part import Part, VisibleFields
from cgl.api.samples import Samples
from cgl.api.terms import Lesson, State
from cgl.common.arrays import Features

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

#: Which samples a stage offers: the new ones, also those that reappear, or all so far.
Centres = Literal["new", "reappearing", "all"]
#: The hooks that only autograd can serve, each with what it does.
TORCH_HOOKS = {
    "batch_loss": "has a loss of its own, which needs autograd",
    "adjust_gradient": "turns gradients, which the compiled kernels cannot",
    "prepare_model": "changes the model, which the compiled kernels cannot follow",
    "extra_inputs": "gives the classifier further inputs, which the kernels for subgraphs lack",
    "make_optimiser": "has an optimiser of its own, and the compiled kernels have Adam alone",
    "make_schedule": "has a schedule of its own, and the compiled kernels have a constant rate",
}
#: With either, a strategy brings its own learner, and has no GNN.
LEARNER_HOOKS = ("make_estimator", "fixed_logits")
#: Those that run where an estimator learns.
ESTIMATOR_HOOKS = ("select", "after_training", "remember")
HOOKS = (
    *("select", "lesson", "after_training", "remember", "predict"),
    *(*LEARNER_HOOKS, "restore_model", *TORCH_HOOKS),
)


class Estimator(Protocol):
    """A classifier with scikit-learn's interface."""

    classes_: np.ndarray

    def fit(self, x: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Learn from these samples alone. It is given weights only if `select` has set some."""

    def predict_proba(self, x: Any) -> np.ndarray:
        """[samples, classes_]."""


class Strategy(Part):
    """A continual-learning method. Each trial makes a new one, so it can keep anything on `self`.

    At each stage the hooks run in this order: `prepare_model`, `select`, `lesson`, then
    `batch_loss` and `adjust_gradient` for every batch, `after_training`, `remember` and `predict`.
    Define only those you need. Torch modules and parameters on `self` are trained with the model.

    In the hooks, `state` is the model's `state_dict` with NumPy arrays in place of tensors. A
    module on `self` may lie in a list or a dictionary, and is trained if `batch_loss` uses it. It
    moves to the trial's device when training begins. A copy of the whole model, such as a teacher,
    is not trained, and neither is a parameter whose `requires_grad` is false.
    """

    #: What a stage offers: the `"new"` samples, also the `"reappearing"` ones, or `"all"` so far.
    centres: ClassVar[Centres] = "new"
    restarts: ClassVar[bool] = False  # whether each stage starts from fresh weights
    #: Whether `predict` gets each stage's held-out samples apart, which tells it that they belong
    #: together. That is a leak, and reports mark it.
    told_test_groups: ClassVar[bool] = False
    #: The kinds of sample that it can train on, among `node`, `subgraph` and `pair`. If empty, it
    #: takes all, but `cgl-sweep check` tries pairs only if they are named.
    sample_kinds: ClassVar[Sequence[str]] = ()
    #: Why it cannot run where samples are separate subgraphs, if it cannot.
    needs_shared_graph: ClassVar[str] = ""
    #: By kind of sample, its fields that have a meaning only there.
    task_fields: ClassVar[dict[str, Sequence[str]]] = {}
    #: By kind of sample, other defaults for its fields.
    task_defaults: ClassVar[dict[str, dict[str, Any]]] = {}
    #: Its fields that need the `torch` engine unless they are zero or false.
    torch_fields: ClassVar[Sequence[str]] = ()
    #: The GNNs for which, on nodes, `prepare_model` only sets weights or swaps in a `new_model`, so
    #: that the compiled kernels can follow. A subclass has to say this again.
    resizes: ClassVar[Sequence[str]] = ()
    #: Its attributes that each stage fills anew, which the table of costs does not count as held.
    scratch_attributes: ClassVar[Sequence[str]] = ()

    stage_context: StageContext  # what is known as the stage begins

    def __init__(self, settings: VisibleFields) -> None:
        self.settings = settings

    def prepare_model(self, stage: int, model: nn.Module) -> None:
        """Change the model in place before `stage` (from 1): grow it, freeze it or load weights.

        `model.add_column(self.stage_context.new_model(width=8))` adds a second GNN beside it.
        """

    def select(self, stage: int, offered: Samples, random: np.random.Generator) -> Samples:
        """Return the samples that `stage` trains on. With none, it trains nothing.

        `offered` holds the stage's training samples. Draw random numbers only from `random`.
        """
        return offered

    def lesson(self, stage: int, state: State, samples: Samples) -> Lesson:
        """Return the further loss terms of `stage`, which starts from the weights `state`."""
        return Lesson()

    def make_optimiser(self, parameters: list[nn.Parameter]) -> optim.Optimizer:
        """Return the stage's optimiser, in place of the one that the field `optimiser` names."""
        raise NotImplementedError

    def make_schedule(
        self, optimiser: optim.Optimizer, epochs: int
    ) -> optim.lr_scheduler.LRScheduler:
        """Return the stage's schedule of the learning rate. It takes a step after each epoch."""
        raise NotImplementedError

    def batch_loss(self, batch: Batch) -> Tensor | float:
        """Return any term to add to the loss of a batch."""
        return 0.0

    def adjust_gradient(self, gradient: Tensor, batch: Batch) -> Tensor:
        """Return the gradient to step with. Both are flat, over all trainable parameters."""
        return gradient

    def after_training(self, state: State, samples: Samples) -> None:
        """Work on the weights that a stage ends with, before they are scored.

        It runs in every stage: also in the last, and in one that selected no samples.
        """

    def remember(self, state: State, samples: Samples, order: np.ndarray) -> None:
        """Look back on the stage just trained, before the next. `order` shuffles its samples.

        It is not called after the last stage.
        """

    def predict(self, samples: Samples, state: State) -> np.ndarray:
        """Return the [samples, classes] logits of held-out samples, whose labels are all −1.

        A class with the logit −∞ is never predicted. Each row must depend on its own sample alone,
        unless the strategy sets `told_test_groups`.

        The samples of all stages come in one call, in a random order. `best_epoch` still judges by
        the model's own logits.
        """
        return samples.logits(state)

    def state_dict(self) -> dict[str, Any]:
        """All that it carries from one stage to the next. By default that is its attributes.

        It is saved with a sequence, and measured for the table of costs. It can hold numbers, text,
        arrays, tensors, torch's own layers, `Samples`, containers and plain objects of the
        plug-in's own classes. A strategy that keeps anything else defines this and
        `load_state_dict`.
        """
        own = vars(self).items()
        return {name: value for name, value in own if name not in ("settings", "stage_context")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take up what `state_dict` returned, in a new object that goes on with the next stage."""
        vars(self).update(state)

    def restore_model(self, model: nn.Module) -> None:
        """Make a new model as `prepare_model` had left it, so that saved weights fit it.

        A strategy that has `prepare_model` can be saved only with this.
        """
        raise NotImplementedError

    def kept(self) -> int:
        """How many samples it holds beside those that it trains on, for the table of costs."""
        return 0

    def own_costs(self) -> tuple[int, int] | None:
        """If it trains a model of its own in place of the GNN: the stage's steps, and its size."""
        return None

    def extra_input_width(self) -> int:
        """How many columns `extra_inputs` returns."""
        return 0

    def extra_inputs(self, samples: Samples) -> np.ndarray:
        """Return [samples, width] further inputs of the classifier, fixed during the stage.

        It is asked about held-out samples too, so the labels that it sees are all −1.
        """
        raise NotImplementedError("a strategy with an extra_input_width must define extra_inputs")

    def make_estimator(self, seed: int) -> Estimator:
        """Return a new scikit-learn classifier, which this strategy trains in place of a GNN.

        The field `learner` can name the class too, to train its classifier under another strategy.
        Each stage fits a new one on what `select` returns. The samples are offered with the weight
        1, and any other weights go to `fit` as `sample_weight`. `stage_context.balanced` says
        whether the benchmark wants its classes to count equally. `after_training` and `remember`
        get an empty `state`, and a hook that needs a GNN is refused.
        """
        raise NotImplementedError

    def fixed_logits(self, samples: Samples) -> np.ndarray:
        """Return [samples, classes] logits by a rule, as a reference row that never trains.

        Each row must depend on its own sample alone. A hook that belongs to training is refused.
        """
        raise NotImplementedError

    def estimator_inputs(self, samples: Samples) -> Features:
        """Return the [samples, inputs] matrix that the classifier of `make_estimator` reads."""
        return samples.table()
