"""Whether torch can use this machine's GPUs, and whose fault an error on one is."""

import os
import re
import shutil
import subprocess
import warnings
from contextlib import suppress
from typing import Literal

import torch

from cgl.common.errors import InputError

_BUILDS = "(pytorch.org/get-started lists the builds)"
_FROM_A_GPU = re.compile(r"(CUDA|HIP)( driver)? (error|out of memory)|CU[A-Z]+_STATUS_")
#: Errors that the code which was run brings about, on any GPU.
_FROM_THE_CODE = re.compile(
    "device-side assert|captur|invalid (configuration )?argument|NOT_SUPPORTED|INVALID_VALUE"
)


def installed_gpus() -> list[str]:
    """The names of the cards that NVIDIA's driver knows, unless the user has hidden them all."""
    program = shutil.which("nvidia-smi")
    if program and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        command = [program, "--query-gpu=name", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output(command, text=True, timeout=20).splitlines()
    return []


def why_unusable(index: int = 0) -> str:
    """Why torch cannot use this GPU and how to mend that, or nothing if it can.

    It takes no memory on the GPU, so the driver of a sweep may ask too.
    """
    if not (torch.version.cuda or torch.version.hip):
        return f"torch {torch.__version__} is built without CUDA; install a CUDA build {_BUILDS}"
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return (
            f"CUDA does not start ({first_line(error)}); update the NVIDIA driver, or install "
            f"torch for a CUDA no newer than the one that nvidia-smi shows {_BUILDS}"
        )
    if index >= (count := torch.cuda.device_count()):
        return f"torch sees {count} GPUs, which are numbered from 0"
    major, minor = torch.cuda.get_device_capability(index)
    built_for = torch.cuda.get_arch_list()
    if torch.version.hip or any(_serves(each, major, minor) for each in built_for):
        return ""
    too_new = all(_capability(each) < (major, minor) for each in built_for)
    return (
        f"the {torch.cuda.get_device_name(index)} is sm_{major}{minor}, and torch "
        f"{torch.__version__} has code for {', '.join(built_for)} alone; install torch for "
        f"{'a newer CUDA' if too_new else 'an older CUDA, such as 12.6 for a V100'} {_BUILDS}"
    )


def local_gpus() -> tuple[int, list[str]]:
    """How many GPUs to offer to Ray, and what is wrong with those that torch cannot use."""
    with warnings.catch_warnings(action="ignore"):  # torch's own say the same at length
        count = torch.cuda.device_count()  # it includes those that torch cannot use
        faults = [why_unusable(index) for index in range(count)]
        if not count and (names := installed_gpus()):
            faults = [f"{names[0]}: {why_unusable()}"]
    return 0 if all(faults) else count, list(dict.fromkeys(filter(None, faults)))


def require(device: str) -> None:
    """Raise `InputError` unless `device` names a device, and torch can use it if it is a GPU."""
    try:
        parsed = torch.device(device)
    except RuntimeError:
        raise InputError(f"unknown device {device!r}; name cpu, cuda or cuda:N") from None
    if parsed.type == "cuda" and (fault := why_unusable(parsed.index or 0)):
        raise InputError(f"the device {device} cannot be used: {fault}")


def blame(error: Exception, share: float) -> Literal["device", "trial"] | None:
    """Whose fault an error from a GPU is, for a trial with this share of it. None for others."""
    if not (isinstance(error, RuntimeError) and _FROM_A_GPU.search(text := first_line(error))):
        return None
    if _FROM_THE_CODE.search(text):
        return "trial"
    if re.search("out of memory|ALLOC_FAILED", text) and torch.cuda.is_available():
        with suppress(RuntimeError):  # with no room even for CUDA itself, this fails too
            free, total = torch.cuda.mem_get_info()
            if free + torch.cuda.memory_reserved() >= share * total / 2:
                return "trial"  # it is too large; otherwise other processes fill the GPU
    return "device"


def first_line(error: Exception) -> str:
    """The message without the general advice that CUDA's errors end in."""
    return str(error).strip().partition("\n")[0]


def _capability(architecture: str) -> tuple[int, int]:
    return divmod(int(re.sub(r"\D", "", architecture)), 10)


def _serves(architecture: str, major: int, minor: int) -> bool:
    """Machine code (`sm_80`) runs on later cards of its generation, PTX on all later cards."""
    built = _capability(architecture)
    return built <= (major, minor) and (architecture.startswith("compute") or built[0] == major)
