"""Typed values that are declared once: what users set, and what runs store."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from zoo.messages import InputError, unknown


class FrozenModel(BaseModel):
    """An immutable set of typed fields. A string under a field is its help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True, allow_inf_nan=False
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any], kind: str = "option") -> Self:
        """Validate a user's values; `None` leaves a field at its default."""
        for name in given:
            if name not in cls.model_fields:
                raise unknown(kind, name, cls.model_fields)
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").rstrip(".")
            if not first["loc"]:
                raise InputError(f"{reason}.") from None
            raise InputError(f"The {kind} {first['loc'][0]!r} is {first['input']!r}: {reason}.") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, which are not validated."""
        return self.model_copy(update=changes)


def _one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
"""An option that may be given once or several times."""
