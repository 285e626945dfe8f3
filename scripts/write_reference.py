"""Write the manual's reference from the code. A test fails while a page of it is out of date.

python scripts/write_reference.py
"""

from pathlib import Path

from scripts.reference import commands, experiments, files, interface, layouts

DOCS = Path(__file__).parents[1] / "docs"
_SOURCES = {
    "reference.md": experiments,
    "reference/commands.md": commands,
    "reference/layouts.md": layouts,
    "reference/files.md": files,
    "reference/api.md": interface,
}
_NOTICE = "<!-- scripts/write_reference.py writes this page. Edit the docstrings, and run it. -->"


def pages() -> dict[Path, str]:
    """The text of each page, by its path."""
    found = {}
    for name, source in _SOURCES.items():
        title, *blocks = filter(None, source.blocks())
        found[DOCS / name] = "\n\n".join([title, _NOTICE, *blocks]) + "\n"
    return found


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
