"""The base of every file schema and settings class: strict and frozen, with readable errors."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from ramcade.errors import RamcadeError, unknown

Location = Sequence[str | int]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Model(BaseModel):
    """A frozen pydantic model that refuses unknown keys, infinities and NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                context = {"key": key, "text": unknown("key", key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "{text}", context)
        return data

    @classmethod
    def parse(cls, data: Any, where: str | Callable[[Location], str]) -> Self:
        """Return validated data. `where` names its source in errors: a string, or a function of the key's path."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            location = [part for part in first["loc"] if part != "[key]"]
            key_path = [*location, first["ctx"]["key"]] if first["type"] == "unknown_key" else location
            message = first["msg"].removeprefix("Value error, ")
            if isinstance(first["input"], str | int | float) and first["type"] != "value_error":
                message += f", not {first['input']!r:.60}."
            source = where if isinstance(where, str) else where(key_path)
            parts = [source, ".".join(map(str, location)), message]
            raise RamcadeError(": ".join(part for part in parts if part)) from None

    def replace(self, /, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        return self.parse(dict(self) | changes, "")
