"""Train each seed's model on a network, from the first stage or from where a saved one stopped."""

from collections.abc import Iterator
from contextlib import contextmanager

from cgl.api.benchmark import Benchmark
from cgl.api.datasets import Dataset
from cgl.benchmarks.transactions.moments import all_written, written
from cgl.data.transactions.network import TransactionNetwork
from cgl.errors import InputError
from cgl.settings import Settings
from cgl.training.loop import StageSequence
from cgl.training.saving import Arrays
from sweep.config.sources import build
from sweep.ranking.history import TrainingPlan, check_settings, trained_on
from sweep.ranking.request import Request, note
from sweep.ranking.saved import SavedModel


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
        self._seeds = request.seeds or (len(saved.states) if saved else seeds)
        self._states: list[Arrays] = []
        self._trained_on: list[str] = []
        self._waits = False  # whether there are new transactions that cannot be trained on yet
        with self._naming_the_file():
            if saved and self._seeds > len(saved.states):
                raise InputError(f"it has {len(saved.states)} seeds, and not {self._seeds}")
            past = saved.past if saved else None
            self.plan = TrainingPlan(network, settings, request.stage_starts, past)
        self._cut(settings, self.plan.starts, self.plan.for_training())
        try:
            self._first = build(self.benchmark, self.settings, 0)
        except InputError as error:
            if not past or request.stage_starts or self.plan.starts == past.stage_starts:
                raise
            note(
                f"the transactions after {written(past.end)} make no stage yet, since "
                f"{str(error).partition(';')[0]}. The saved model scores them as it is"
            )
            self._waits = True
            self._cut(settings, past.stage_starts, self.plan.for_training(until=past.end))
            self._first = build(self.benchmark, self.settings, 0)
        self.settings = self.settings.settled(request.device != "cpu")
        if past:
            with self._naming_the_file():
                check_settings(past, self.settings)

    def __iter__(self) -> Iterator[tuple[Dataset, StageSequence]]:
        for seed in range(self._seeds):
            dataset = build(self.benchmark, self.settings, seed) if seed else self._first
            if dataset.members().query("split == 'train'")["label"].nunique() < 2:
                raise InputError("the labels of both classes have not arrived by the last stage")
            sequence = StageSequence(
                dataset, self.settings, seed, self._request.device, open_ended=True
            )
            if self._saved:
                with self._naming_the_file():
                    self._load(sequence, dataset, self._saved, seed)
            for _ in sequence:
                pass
            if self._request.save:
                self._states.append(sequence.state_dict())
                self._trained_on.append(trained_on(dataset, len(dataset)))
            yield dataset, sequence

    def saved(self) -> SavedModel:
        """All seeds' models as they are now."""
        if self._saved and self._waits:
            return self._saved
        return SavedModel(self.plan.past(self.settings, self._trained_on), self._states)

    def _cut(self, settings: Settings, starts: list[float], network: TransactionNetwork) -> None:
        self.settings = settings.changed(stage_starts=all_written(starts))
        self.benchmark = settings.benchmark.code(network)

    def _load(
        self, sequence: StageSequence, dataset: Dataset, saved: SavedModel, seed: int
    ) -> None:
        stages = len(saved.past.stage_starts)
        if not self._waits and trained_on(dataset, stages) != saved.past.trained_on[seed]:
            raise InputError(
                "with these data its stages would have trained on other accounts, as happens when "
                "a label's date moves or the first account is labelled normal"
            )
        try:
            sequence.load_state_dict(saved.states[seed])
        except InputError:
            raise InputError("it was trained with other settings, code or device") from None
        except (LookupError, ValueError, TypeError, ImportError) as error:
            raise InputError(f"its state is damaged, or of other code ({error!r})") from None

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self._request.resume:
                raise
            raise InputError(f"the saved model {self._request.resume}: {error}") from None
