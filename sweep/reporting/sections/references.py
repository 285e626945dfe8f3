"""The papers behind the strategies, GNNs and benchmark of a sweep, as a list and as BibTeX."""

import tomllib
from importlib import resources

from pydantic import BaseModel
from pylatexenc.latexencode import unicode_to_latex

from sweep.reporting.document import Section
from sweep.reporting.view import View

FILE = "references.bib"


class Paper(BaseModel):
    """An entry of `references.toml`."""

    cited_for: list[str]
    title: str
    authors: list[str] = []  # each as "Family name, given names"
    journal: str = ""
    booktitle: str = ""
    year: int | None = None
    note: str = ""

    def sentence(self) -> str:
        """As it stands in a list of references."""
        names = ", ".join(" ".join(each.split(", ")[::-1]) for each in self.authors)
        place = f"{self.journal or self.booktitle}, {self.year}" if self.year else self.note
        parts = filter(None, [names.replace(", others", " et al"), self.title, place])
        return " ".join(each if each.endswith("?") else f"{each}." for each in parts)

    def bibtex(self, key: str) -> str:
        """The second pair of braces keeps the capitals of a title."""
        kind = "article" if self.journal else "inproceedings" if self.booktitle else "misc"
        fields = {"author": unicode_to_latex(" and ".join(self.authors), non_ascii_only=True)}
        fields |= {"title": f"{{{self.title}}}"}
        fields |= self.model_dump(include={"journal", "booktitle", "year", "note"})
        lines = (f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{kind}{{{key},\n{''.join(lines)}}}\n"


def papers() -> dict[str, Paper]:
    """All that a report can cite, by BibTeX key."""
    text = resources.files("sweep.reporting").joinpath("references.toml").read_text("utf-8")
    return {key: Paper(**each) for key, each in tomllib.loads(text).items()}


def references(view: View) -> Section:
    """A plug-in that has the name of a built-in part is another method, and cites nothing."""
    used = {
        f"{field} = {cell.settings.flat[field]}"
        for cell in view.cells
        for field in ("strategy", "gnn", "benchmark")
        if field not in cell.settings.plugins
    }
    benchmarks = (cell.settings.benchmark.built_in_fields for cell in view.cells)
    used |= {f"protocol = {each.get('protocol')}" for each in benchmarks}
    cited = {key: each for key, each in sorted(papers().items()) if used & set(each.cited_for)}
    if not cited:
        return Section("References")
    sentences = [f"The file {FILE} has these as BibTeX.", *(p.sentence() for p in cited.values())]
    bibtex = "\n".join(each.bibtex(key) for key, each in cited.items())
    return Section("References", sentences, texts={FILE: bibtex})
