"""The folder for networks that were read before, and for data sets that PyG fetched."""

import os
from pathlib import Path


def folder() -> Path:
    """Where they are kept."""
    if named := os.environ.get("CGL_SWEEP_CACHE"):
        return Path(named)
    import platformdirs  # synthetic data do without it

    return Path(platformdirs.user_cache_dir("cgl-sweep"))
