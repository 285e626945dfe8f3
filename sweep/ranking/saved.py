"""The file of a saved model: a NumPy archive of plain arrays and JSON, which is never unpickled."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from cgl.errors import InputError
from cgl.training.saving import Arrays


class Past(BaseModel):
    """What a model was trained on, in enough detail to notice data that contradict it."""

    format: Literal[1] = 1
    settings: dict[str, bool | int | float | str]
    stage_starts: list[float]
    end: float  # the time of the last transaction
    transactions: list[tuple[int, str]]  # each stage's number of them, and their hash
    labels: dict[str, int]  # those that were known by the end, the held-out ones included
    trained_on: list[str]  # for each seed, a hash of who was trained on in which stage


@dataclass(frozen=True)
class SavedModel:
    """The state of each seed's sequence after its last stage."""

    past: Past
    states: list[Arrays]

    def write(self, path: Path) -> None:
        """To a new file. If that fails, no part of it is left."""
        arrays = {"past": np.frombuffer(self.past.model_dump_json().encode(), np.uint8)}
        for seed, state in enumerate(self.states):
            arrays |= {f"{seed}/{name}": array for name, array in state.items()}
        file = path.open("xb")
        try:
            with file:
                np.savez_compressed(file, allow_pickle=False, **arrays)
        except BaseException:
            path.unlink()
            raise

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
            past = Past.model_validate_json(arrays.pop("past").tobytes())
            states: list[Arrays] = [{} for _ in past.trained_on]
            for key, array in arrays.items():
                seed, name = key.split("/")
                states[int(seed)][name] = array
        except (LookupError, ValueError):
            raise InputError(f"{path} is no model that this release of --save writes") from None
        return cls(past, states)
