"""The text of zoo/keywords.py: a TypedDict for each class of options, so that editors and mypy know them."""

import datetime
import pkgutil
import textwrap
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from zoo.declared import FrozenModel

CALLS = (
    "zoo.training.options:TrainCommandOptions",
    "zoo.runtime.options:ForecastOptions",
    "zoo.evaluation.options:CompareOptions",
    "zoo.evaluation.options:ExplainOptions",
    "zoo.evaluation.options:TuneOptions",
    "zoo.evaluation.options:ScoreOptions",
    "zoo.tasks.detect.options:DetectOptions",
    "zoo.serve.options:ServeOptions",
)
"""The options of the public calls. Their base classes are included."""

WIDER = {"label": ["ArrayLike"]}
"""What `zoo.train` takes for an option and converts before it is validated."""

HEADER = '''"""Each option as a typed keyword, for `**options: Unpack[...]`. None leaves one at its default.

`python scripts/generate.py` writes this file from the option classes. Change those, and run it again.
"""

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
'''


def option_classes() -> list[type[FrozenModel]]:
    """Each comes after its bases."""
    lineages = (reversed(pkgutil.resolve_name(name).__mro__) for name in CALLS)
    found = (kind for lineage in lineages for kind in lineage if is_options(kind))
    return list(dict.fromkeys(found))


def is_options(kind: type) -> bool:
    return issubclass(kind, FrozenModel) and kind is not FrozenModel


def keywords_name(options: type) -> str:
    return options.__name__.removesuffix("Options") + "Keywords"


def own_fields(options: type[FrozenModel]) -> dict[str, FieldInfo]:
    return {
        name: options.model_fields[name]
        for name in vars(options).get("__annotations__", {})
        if name[0] != "_"
    }


def accepted_type(name: str, field: FieldInfo) -> str:
    """What a caller may pass for a field, without None. That is wider than what the field holds."""
    kinds = [*_accepted(Annotated[field.annotation, None, *field.metadata]), *WIDER.get(name, ())]
    return "Any" if "Any" in kinds else " | ".join(dict.fromkeys(kinds))


def _accepted(annotation: Any) -> Iterator[str]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _accepted(arguments[0])
        for validator in arguments[1:]:
            if isinstance(validator, BeforeValidator):  # which parses text, or else makes text of a number
                yield "int" if validator.func is str else "str"
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from _accepted(argument)
    elif origin is Literal:
        yield "Literal[" + ", ".join(f'"{value}"' for value in arguments) + "]"
    elif origin is tuple:
        item = " | ".join(_accepted(arguments[0]))
        yield from (item, f"Sequence[{item}]")
    elif origin is dict:
        yield from ("dict[str, Any]", "Sequence[str | dict[str, Any]]")
    elif getattr(annotation, "__module__", None) == datetime.__name__:
        yield from (f"datetime.{annotation.__name__}", "str")
    elif annotation is not NoneType:
        yield annotation.__name__


def _typed_dict(options: type[FrozenModel]) -> str:
    bases = [keywords_name(base) for base in options.__bases__ if is_options(base)] or ["TypedDict"]
    inherited = {name for base in options.__bases__ for name in getattr(base, "model_fields", ())}
    lines = []
    for name, field in own_fields(options).items():
        if name not in inherited:
            kind = accepted_type(name, field)
            kind = kind if kind == "Any" else f"{kind} | None"
            lines.append(f'{name}: "{kind}"' if name in WIDER else f"{name}: {kind}")
            lines.append(f'"""{field.description}"""')
    body = textwrap.indent("\n".join(lines) or "pass", "    ")
    return f"class {keywords_name(options)}({', '.join(bases)}, total=False):\n{body}\n"


def keywords_module() -> str:
    return "\n\n".join([HEADER, *map(_typed_dict, option_classes())])
