"""The built-in grids, as TOML files."""

from pathlib import Path


def built_in() -> dict[str, Path]:
    """The file of each, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
