"""`[tables.NAME]` and `[figures]`: how a paper shows the results. docs/tables.md is the manual."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cgl.common.checked import Checked
from cgl.common.errors import InputError, unknown

Value = str | bool | int | float


class SweepSpec(Checked):
    """One of several sweeps that stand side by side."""

    folder: str
    where: dict[str, Value] = Field(default_factory=dict)


class TableSpec(Checked):
    """One table. Its columns are sweeps × the values of `across` × metrics.

    Keys:
        row_axis: The axis whose values are the rows.
        rows: Which of them to show, in which order. By default all are shown.
        across: The axis whose values are the columns.
        columns: Which of them to show, in which order. By default all are shown.
        metrics: The metrics under each column, which are by default the benchmark's main ones.
        where: One value for every other axis that has several, since no table averages over an
            axis.
        names: The names to print for rows, columns, metrics and sweeps, as plain text.
        latex_names: Names with maths between `$` signs, in single quotes so that TOML keeps the
            backslashes. HTML and Markdown print the entry of `names`, or else the maths as Unicode.
        digits: The number of digits after the decimal point.
        spread: What follows each mean: the standard deviation, the 95% interval, or nothing.
        baseline: A row to subtract, paired by seed.
        differences: The rows from which it is subtracted, each in a further row. The default is the
            last.
        caption: The caption, in place of a plain one.
        label: The label for LaTeX, in place of `tab:NAME`.
        sweeps: Several sweeps to show side by side, each as a folder or as a `folder` with a
            `where`.
    """

    row_axis: str = "strategy"
    rows: list[Value] = Field(default_factory=list)
    metrics: list[str] = Field(default_factory=list)
    across: str = ""
    columns: list[Value] = Field(default_factory=list)
    where: dict[str, Value] = Field(default_factory=dict)
    sweeps: dict[str, SweepSpec] = Field(default_factory=dict)
    names: dict[str, str] = Field(default_factory=dict)
    latex_names: dict[str, str] = Field(default_factory=dict)
    digits: int = Field(1, ge=0, le=6)
    spread: Literal["std", "interval", "none"] = "std"
    baseline: Value | None = None
    differences: list[Value] = Field(default_factory=list)
    caption: str = ""
    label: str = ""

    @field_validator("sweeps", mode="before")
    @classmethod
    def _folders_alone(cls, sweeps: Any) -> Any:
        if not isinstance(sweeps, dict):
            return sweeps
        return {
            name: _parsed(SweepSpec, {"folder": each} if isinstance(each, str) else each, name)
            for name, each in sweeps.items()
        }

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not re.fullmatch(r"[A-Za-z0-9:._-]*", self.label):
            raise ValueError("a label may hold only letters, digits and : . _ -")
        if self.across == self.row_axis:
            raise ValueError(f"{self.across} cannot go both down and across")
        if self.columns and not self.across:
            raise ValueError("columns lists the values of an axis; name it with across")
        if self.differences and self.baseline is None:
            raise ValueError("differences needs a baseline")
        for key in ("rows", "columns", "metrics"):
            if len(set(map(str, getattr(self, key)))) < len(getattr(self, key)):
                raise ValueError(f"{key} lists a value twice")
        for name in self.latex_names.values():
            _check_maths(name)
        return self


class FigureSpec(Checked):
    """What all figures have in common.

    Keys:
        titles: Whether figures have titles. Synthetic data, leaks and collapses are marked without
            them.
        highlight: The method that gets a thick line, while the others are faded.
        sensitivity: Entries `FIELD` or `FIELD:METRIC` to draw, with a band of one standard
            deviation. For an axis these are test results over the seeds, and a numeric axis of
            three values or more is always drawn. For a searched field they are the validation ACC,
            BWT, FM or PM of the settings that were tried.
    """

    titles: bool = True
    highlight: Value | None = None
    sensitivity: list[str] = Field(default_factory=list)  # each FIELD or FIELD:METRIC


def parse_tables(tables: Any) -> dict[str, TableSpec]:
    """Check the content of `[tables]`."""
    if not isinstance(tables, dict):
        raise InputError("write each table as a section [tables.NAME]")
    for name in tables:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
            raise InputError(f"tables.{name}: it names files, so use only a to z, digits, _ and -")
    specs = {name: _parsed(TableSpec, each, f"tables.{name}") for name, each in tables.items()}
    labels = [each.label or f"tab:{name}" for name, each in specs.items()]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"two tables have the label {repeated[0]}")
    return specs


def parse_figures(figures: Any) -> FigureSpec:
    """Check the content of `[figures]`."""
    return _parsed(FigureSpec, figures, "figures")


def load_presentation(path: Path) -> tuple[dict[str, TableSpec], FigureSpec | None]:
    """The file of `sweep.report --tables`. Folders in it are relative to the file."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not {"tables", "figures"} & values.keys():
            raise InputError("has no section [tables.NAME] and no section [figures]")
        if not {"fixed", "axes"} & values.keys():  # else it is a grid, with keys of its own
            for key in values.keys() - {"tables", "figures"}:
                raise InputError(unknown("section", key, ["tables", "figures"]))
        tables = parse_tables(values.get("tables", {}))
        figures = parse_figures(values["figures"]) if "figures" in values else None
    except (InputError, ValueError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    for table in tables.values():
        for name, each in table.sweeps.items():
            folder = str(path.parent / Path(each.folder).expanduser())
            table.sweeps[name] = each.model_copy(update={"folder": folder})
    return tables, figures


def _parsed(kind: Any, values: Any, place: str) -> Any:
    if isinstance(values, kind):
        return values
    if not isinstance(values, dict):
        raise InputError(f"{place} must be a section, such as [{place}]")
    try:
        return kind.parse(values)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _check_maths(name: str) -> None:
    """Allow only maths that both Matplotlib and LaTeX can set, and so no other commands."""
    from matplotlib.mathtext import MathTextParser  # slow to import

    if name.count("$") % 2 or "\\$" in name:
        raise ValueError(f"latex_names: {name!r} needs its $ signs in pairs")
    for maths in name.split("$")[1::2]:
        if found := re.search(r"(?<!\\)[%#&]|\^\^|[^ -~]", maths):
            raise ValueError(f"latex_names: {found[0]!r} cannot stand in the maths of {name!r}")
        try:
            MathTextParser("path").parse(f"${maths}$")
        except ValueError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ValueError(
                f"latex_names: the maths of {name!r} cannot be set ({cause})"
            ) from None
