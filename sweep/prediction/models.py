"""Train each seed's model on a network, from the first stage or from a saved checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager

from cgl.benchmarks.base import Benchmark
from cgl.benchmarks.transactions.moments import all_written, written
from cgl.common.errors import InputError
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import Settings
from cgl.tasks.dataset import Dataset
from cgl.training.loop import StageSequence
from sweep.config.sources import build
from sweep.prediction.history import TrainingPlan, check_settings, trained_on
from sweep.prediction.request import Request, note
from sweep.prediction.saved import ArrayPool, Checkpoint, SavedModel


class Models:
    """Iterate over it for each seed's dataset and trained sequence. Then it can be saved."""

    benchmark: Benchmark
    settings: Settings

    def __init__(
        self, network: TransactionNetwork, settings: Settings, request: Request, seeds: int
    ) -> None:
        if (request.save or request.resume) and settings.benchmark.values["component"] != "all":
            raise InputError(
                "a saved model needs component = all, since new transactions change which earlier "
                "accounts belong to the largest component"
            )
        self._request = request
        self._saved = saved = SavedModel.read(request.resume) if request.resume else None
        self._seeds = request.seeds or (len(saved.checkpoints) if saved else seeds)
        self._checkpoints: list[list[Checkpoint]] = []
        self._pool, self._said = ArrayPool(), ""
        #: If the new transactions cannot be trained on yet, the models of the old ones alone.
        self._earlier: Models | None = None
        with self._naming_the_file():
            if saved and self._seeds > len(saved.checkpoints):
                raise InputError(f"it has {len(saved.checkpoints)} seeds, and not {self._seeds}")
            past = saved.past if saved else None
            self.plan = TrainingPlan(network, settings, request.stage_starts, past)
        self._cut(settings, self.plan.starts, self.plan.for_training())
        try:
            self._first = build(self.benchmark, self.settings, 0)
        except InputError as error:
            if not past or request.stage_starts or self.plan.starts == past.stage_starts:
                raise
            old = network.part(network.born <= past.end, network.time <= past.end)
            self._earlier = Models(old, settings, request, seeds)
            note(
                f"the transactions after {written(past.end)} make no stage yet, since "
                f"{str(error).partition(';')[0]}. The model of the earlier stages scores them"
            )
            self._cut(settings, past.stage_starts, self.plan.for_training(until=past.end))
            self._first = build(self.benchmark, self.settings, 0)
        self.settings = self.settings.settled(request.device != "cpu")
        if past:
            with self._naming_the_file():
                check_settings(past, self.settings)

    def __iter__(self) -> Iterator[tuple[Dataset, StageSequence]]:
        earlier = iter(self._earlier or ())
        for seed in range(self._seeds):
            dataset = build(self.benchmark, self.settings, seed) if seed else self._first
            if dataset.members().query("split == 'train'")["label"].nunique() < 2:
                raise InputError("the labels of both classes have not arrived by the last stage")
            sequence = StageSequence(
                dataset, self.settings, seed, self._request.device, open_ended=True
            )
            if self._earlier:
                sequence.load_state_dict(next(earlier)[1].state_dict())
            else:
                self._train(sequence, trained_on(dataset), seed)
            yield dataset, sequence

    def saved(self) -> SavedModel:
        """All seeds' models as they are now."""
        if self._earlier:
            return self._earlier.saved()
        return SavedModel(self.plan.past(self.settings), self._checkpoints)

    def _cut(self, settings: Settings, starts: list[float], network: TransactionNetwork) -> None:
        self.settings = settings.changed(stage_starts=all_written(starts))
        self.benchmark = settings.benchmark.code(network)

    def _train(self, sequence: StageSequence, hashes: dict[int, str], seed: int) -> None:
        kept = self._resume(sequence, hashes, self._saved.checkpoints[seed]) if self._saved else []
        for _ in sequence:
            if self._request.save:
                state = self._pool.shared(sequence.state_dict())
                kept.append(Checkpoint(sequence.stage, hashes[sequence.stage], state))
        self._checkpoints.append(kept)

    def _resume(
        self, sequence: StageSequence, hashes: dict[int, str], saved: list[Checkpoint]
    ) -> list[Checkpoint]:
        """Return the checkpoints that these data would give again, and load the last of them."""
        kept = [
            each
            for each in saved
            if each.stage < self.plan.first_changed and each.trained_on == hashes.get(each.stage)
        ]
        cause = self.plan.change or "a saved stage would now train on other accounts"
        try:
            if kept:
                sequence.load_state_dict(kept[-1].state)
        except InputError:
            kept, cause = [], "the saved model was trained by other code, or on another device"
        except (LookupError, ValueError, TypeError, ImportError) as error:
            with self._naming_the_file():
                raise InputError(f"its state is damaged, or of other code ({error!r})") from None
        text = f"{cause}. Training goes back to stage {sequence.stage + 1}"
        if len(kept) < len(saved) and text != self._said:
            note(text)
            self._said = text
        return kept

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self._request.resume:
                raise
            raise InputError(f"the saved model {self._request.resume}: {error}") from None
