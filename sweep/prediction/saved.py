"""The file of a saved model: a NumPy archive of plain arrays and JSON, which is never unpickled.

It has each seed's state after each stage, so that training can go on from any of them. The entry
`past` is JSON, and names the other entries. An array that several states hold is stored once.
Format 1 has the last states alone, with entries named `SEED/ARRAY`.
"""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import xxhash
from pydantic import BaseModel

from cgl.common.errors import InputError
from cgl.common.writing import write_new_file
from cgl.training.saving import Arrays


class Past(BaseModel):
    """What a model was trained on, in enough detail to notice data that differ from it."""

    settings: dict[str, bool | int | float | str]
    stage_starts: list[float]
    end: float  # the time of the last transaction
    transactions: list[tuple[int, str]]  # each stage's number of them, and their hash
    labels: dict[str, int]  # those that were known by the end, the held-out ones included


class Checkpoint(NamedTuple):
    """One seed's sequence after a stage."""

    stage: int
    trained_on: str  # a hash of who was trained on in which stage, up to this one
    state: Arrays


class _Contents(Past):
    format: Literal[2] = 2
    #: For each seed, its checkpoints, with the name of an entry in the place of each array.
    checkpoints: list[list[tuple[int, str, dict[str, str]]]]


class ArrayPool:
    """Keeps one copy of each array, since a memory or a graph is the same in many states."""

    def __init__(self) -> None:
        self.arrays: Arrays = {}

    def add(self, array: np.ndarray) -> str:
        """Return its key in `arrays`."""
        digest = xxhash.xxh3_128(repr((array.dtype, array.shape, array.strides)).encode())
        digest.update(array.tobytes())
        self.arrays.setdefault(digest.hexdigest(), array)
        return digest.hexdigest()

    def shared(self, state: Arrays) -> Arrays:
        """An equal state that holds the pool's copies."""
        return {name: self.arrays[self.add(array)] for name, array in state.items()}


@dataclass(frozen=True)
class SavedModel:
    """For each seed, its checkpoints in the order of their stages."""

    past: Past
    checkpoints: list[list[Checkpoint]]

    def write(self, path: Path) -> None:
        """To a new file, whole or not at all."""
        pool = ArrayPool()

        def stored(each: Checkpoint) -> tuple[int, str, dict[str, str]]:
            entries = {name: pool.add(array) for name, array in each.state.items()}
            return each.stage, each.trained_on, entries

        checkpoints = [list(map(stored, of_seed)) for of_seed in self.checkpoints]
        contents = _Contents(**dict(self.past), checkpoints=checkpoints).model_dump_json()
        # Before NumPy 2.2, every keyword is taken for an array, even `allow_pickle`.
        arrays: dict[str, Any] = {"past": np.frombuffer(contents.encode(), np.uint8)} | pool.arrays
        write_new_file(path, lambda file: np.savez_compressed(file, **arrays))

    @classmethod
    def read(cls, path: Path) -> Self:
        """The archive's checksums show any damage."""
        try:
            with path.open("rb") as file:
                if not zipfile.is_zipfile(file):
                    raise zipfile.BadZipFile
                file.seek(0)
                arrays = dict(np.load(file, allow_pickle=False))
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"--resume {path}: {error.strerror}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
            raise InputError(f"{path} is cut short or damaged, or is no saved model") from None
        try:
            found = json.loads(arrays.pop("past").tobytes())
            contents = _Contents(**(_of_format_1(found, arrays) if found["format"] == 1 else found))
            checkpoints = [
                [
                    Checkpoint(stage, trained_on, {name: arrays[k] for name, k in entries.items()})
                    for stage, trained_on, entries in of_seed
                ]
                for of_seed in contents.checkpoints
            ]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError(f"{path} is no model that this release of --save writes") from None
        return cls(Past(**dict(contents)), checkpoints)


def _of_format_1(found: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    checkpoints = []
    for seed, trained_on in enumerate(found["trained_on"]):
        entries = {key.split("/")[1]: key for key in arrays if key.startswith(f"{seed}/")}
        checkpoints.append([(len(found["stage_starts"]), trained_on, entries)])
    return found | {"format": 2, "checkpoints": checkpoints}
