"""Feature expressions, such as `cumsum(time_step * u_in)`: parsed and checked, never evaluated as Python."""

import ast
import math
from dataclasses import dataclass

from zoo.data.schema import Schema
from zoo.messages import InputError, unknown

LONGEST = 400
MAX_STEPS = 100_000
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
WITH_STEPS = ("lag", "lead", "diff", "rolling_mean")
PLAIN = ("cumsum", "window_mean", "window_max", "from_mean", "from_max")


@dataclass(frozen=True)
class Expression:
    """An operator or function with its operands; or a leaf, `column` or `number`, with its value."""

    kind: str
    operands: tuple["Expression", ...] = ()
    value: str | float = 0
    ahead: bool = True  # known over the horizon too


def parse(text: str, schema: Schema) -> Expression:
    try:
        if len(text) > LONGEST:
            raise InputError(f"It is longer than {LONGEST} characters.")
        return _convert(ast.parse(text.strip(), mode="eval").body, schema)
    except InputError as error:
        raise InputError(f"The feature {text[:80]!r} cannot be used. {error}") from None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(
            f"The feature {text[:80]!r} cannot be read. Write it like diff(price, 1), "
            "with quotes around a name that has spaces: lag('unit price', 7)."
        ) from None


def _convert(node: ast.expr, schema: Schema) -> Expression:
    match node:
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return _column(name, schema)
        case ast.Constant(value=int(number) | float(number)) if math.isfinite(number):
            return Expression("number", value=float(number))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _apply("-", Expression("number"), _convert(operand, schema))
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in OPERATORS:
            return _apply(OPERATORS[type(operator)], _convert(left, schema), _convert(right, schema))
        case ast.Call(func=ast.Name(id=name), args=[operand, *rest], keywords=[]):
            return _call(name, _convert(operand, schema), rest)
    raise InputError(f"{ast.unparse(node)!r} is not a column, a number, + - * / or a function of a column.")


def _apply(kind: str, *operands: Expression, value: int = 0) -> Expression:
    return Expression(kind, operands, value, all(operand.ahead for operand in operands))


def _call(name: str, operand: Expression, rest: list[ast.expr]) -> Expression:
    if name not in WITH_STEPS + PLAIN:
        raise unknown("function", name, WITH_STEPS + PLAIN)
    if name == "lead" and not operand.ahead:
        raise InputError("lead looks ahead, so it takes only columns named with --future.")
    match rest:
        case []:
            return _apply(name, operand, value=1)
        case [ast.Constant(value=int(steps))] if name in WITH_STEPS and 1 <= steps <= MAX_STEPS:
            return _apply(name, operand, value=steps)
    more = f" and a whole number of steps from 1 to {MAX_STEPS:,}" if name in WITH_STEPS else " and no more"
    raise InputError(f"{name} takes a column{more}.")


def _column(name: str, schema: Schema) -> Expression:
    ahead = dict.fromkeys(schema.targets, False)
    ahead |= {column.name: column.role != "past" for column in schema.covariates if not column.categorical}
    if name not in ahead:
        problem = unknown("numeric target or covariate", name, ahead)
        raise InputError(f"{problem} Name other columns with --past, --future or --static.")
    return Expression("column", value=name, ahead=ahead[name])
