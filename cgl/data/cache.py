"""The folder for networks that were read before, and for data sets that PyG fetched."""

import os
from pathlib import Path

import platformdirs


def folder() -> Path:
    """Where they are kept."""
    return Path(os.environ.get("CGL_SWEEP_CACHE") or platformdirs.user_cache_dir("cgl-sweep"))
