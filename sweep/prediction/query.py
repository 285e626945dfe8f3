"""Hand a task all that it needs to predict with a sweep's chosen setting."""

from functools import partial

from cgl.common.errors import InputError
from cgl.settings import Settings
from cgl.tasks.base import Logits, Query
from cgl.tasks.dataset import Dataset
from cgl.training.loop import StageSequence
from sweep.config.sources import Source
from sweep.prediction.request import Request


def query_of(source: Source, settings: Settings, request: Request, seeds: int) -> Query:
    """Raises `InputError` if the data do not suit the settings."""
    source.notes(settings)
    settings = settings.settled(request.device != "cpu")
    hooks = settings.strategy.declared.hooks
    if source.benchmark.ranks_outside_stages and "extra_inputs" in hooks:
        raise InputError(f"{settings.strategy.name} has no inputs for nodes outside its stages")

    def trained(dataset: Dataset, seed: int) -> Logits:
        sequence = StageSequence(dataset, settings, seed, request.device)
        for _ in sequence:
            pass
        return sequence.logits

    return Query(
        benchmark=source.benchmark,
        fields=settings.benchmark.fields,
        seeds=request.seeds or seeds,
        dataset=partial(source.dataset, settings),
        trained=trained,
        is_rule="fixed_logits" in hooks,
        wanted=request.wanted,
        check_found=request.check_found,
        options={name: getattr(request, name) for name in settings.task.predict_options},
    )
