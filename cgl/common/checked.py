"""The base of every model that users fill in."""

from collections.abc import Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from cgl.common.errors import InputError, unknown


class Checked(BaseModel):
    """A frozen set of fields that refuses bad values with a message for the user."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: Any) -> Any:
        annotation = cls.model_fields[info.field_name].annotation
        if isinstance(value, bool) and annotation not in (bool, bool | None):
            raise ValueError(f"{info.field_name} cannot be {str(value).lower()}")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, raising `InputError` for the first that is wrong."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(unknown("field", name, cls.model_fields))
        if first["type"] == "literal_error":
            choices = get_args(cls.model_fields[name].annotation)
            raise InputError(unknown(name, first["input"], choices))
        if first["type"] == "value_error":
            raise InputError(str(first["ctx"]["error"]))
        if first["type"] == "missing":
            raise InputError(f"{name} is missing")
        raise InputError(f"{name} = {first['input']!r}: {first['msg'].lower()}")
