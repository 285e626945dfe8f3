"""For MkDocs: bring the examples and the findings, which the pages link to, into the site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, InclusionLevel

_ROOT = Path(__file__).parents[1]
_PATTERNS = ("examples/*.*", "results/*.*", "results/*/*.*")


def on_files(files: Any, config: Any) -> None:
    """They keep their folders, below the site's top."""
    for path in (each for pattern in _PATTERNS for each in _ROOT.glob(pattern)):
        name, level = path.relative_to(_ROOT).as_posix(), InclusionLevel.NOT_IN_NAV
        if not name.startswith("results/runs/"):  # a user's own sweeps
            files.append(File.generated(config, name, abs_src_path=str(path), inclusion=level))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The pages link as they lie in the repository, where docs/ is beside those folders."""
    markdown = re.sub(r"\]\(\.\./(?=examples/|results/)", "](", markdown)
    markdown = re.sub(r"\]\(((?:\.\./)+)docs/", r"](\1", markdown)
    return re.sub(r'(?m)^(```\w+) title=".*"$', r"\1", markdown)
