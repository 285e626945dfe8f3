"""What a plug-in says of itself, as plain data: enough to plan and report without its code."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["strategy", "gnn", "reader"]  # the field that takes its name
TYPES = {"bool": bool, "int": int, "float": float, "str": str}
BOUNDS = ("ge", "gt", "le", "lt")


class FieldSpec(BaseModel):
    """One of its own settings."""

    model_config = ConfigDict(frozen=True)

    type: str  # a key of TYPES
    default: Any
    choices: list[Any] = []
    bounds: dict[str, int | float] = {}

    def definition(self) -> tuple[Any, Any]:
        """As `pydantic.create_model` takes it."""
        literal: Any = Literal
        bounds: dict[str, Any] = self.bounds
        kind = literal[tuple(self.choices)] if self.choices else TYPES[self.type]
        return kind, Field(self.default, **bounds)


class Declaration(BaseModel):
    """One class of a plug-in file."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    name: str
    digest: str  # of its file, and of the local modules which that imports
    fields: dict[str, FieldSpec] = {}
    centres: Literal["new", "reappearing", "all"] = "new"  # this and the rest: of a strategy
    restarts: bool = False
    has_penalty: bool = False
    hooks: list[str] = []  # those of select, lesson and remember that it defines
    terms: list[str] = []  # the loss terms that its `lesson` may return

    @property
    def version(self) -> int:
        """Takes the place of a built-in part's behaviour version."""
        return int(self.digest, 16)
