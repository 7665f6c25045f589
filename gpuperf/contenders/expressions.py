"""Integer arithmetic for launch geometry, read from a syntax tree and never executed."""

import ast
import operator
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache

from gpuperf.core.errors import unknown

_LONGEST, _MOST_LISTED = 500, 20


def _quotient(x: int, y: int) -> int:
    """Towards zero as in C, where these expressions come from."""
    return x // y if (x < 0) == (y < 0) else -(-x // y)


_OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _quotient,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda x, y: x - y * _quotient(x, y),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "ceil_div": lambda x, y: -(-x // y),
    "min": min,
    "max": max,
}
_ALLOWED = (
    "whole numbers, names, + - * / %, comparisons, and, or, not, "
    "ceil_div(x, y), min(x, y) and max(x, y)"
)


class Unknown(ValueError):
    def __str__(self) -> str:
        return unknown("name", *self.args)


@cache
def _parse(text: str, count: int = 1) -> ast.expr:
    if len(text) > count * _LONGEST:
        raise ValueError(f"an expression may have {_LONGEST} characters")
    try:
        return ast.parse(
            text.replace("&&", " and ").replace("||", " or ").strip(), mode="eval"
        ).body
    except (SyntaxError, RecursionError):
        raise ValueError(f"cannot read {text!r}; use {_ALLOWED}") from None


def listed(text: str) -> list[str]:
    """The expressions between the commas."""
    found = _parse(text, _MOST_LISTED) if text.strip() else ast.Tuple([])
    return [*map(ast.unparse, found.elts if isinstance(found, ast.Tuple) else [found])]


def validate(text: str, names: Iterable[str]) -> None:
    """Raises ValueError for anything that `evaluate` would not understand."""
    _value(_parse(text), dict.fromkeys(names, 1), dry=True)


def evaluate(text: str, values: Mapping[str, int]) -> int:
    try:
        return int(_value(_parse(text), values, dry=False))
    except ZeroDivisionError:
        raise ValueError(f"{text!r} divides by zero") from None


def is_false(text: str, values: Mapping[str, int]) -> bool:
    """Whether these values, which may be too few to evaluate it, already decide against it."""
    match _parse(text):
        case ast.BoolOp(ast.And(), parts):
            pass
        case whole:
            parts = [whole]
    for part in parts:
        with suppress(Unknown, ZeroDivisionError):
            if not _value(part, values, dry=False):
                return True
    return False


def _value(node: ast.expr, values: Mapping[str, int], dry: bool) -> int:
    """A dry run visits every node and applies no operator."""

    def of(child: ast.expr) -> int:
        return _value(child, values, dry)

    def apply(function: Callable[[int, int], int], left: ast.expr, right: ast.expr) -> int:
        operands = of(left), of(right)
        return 1 if dry else function(*operands)

    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            # The sizes are M, N and K in most kernels.
            spelling = name if name in values else name.lower()
            if spelling not in values:
                raise Unknown(name, values)
            return values[spelling]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return apply(_OPERATORS[type(op)], left, right)
        case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
            links = zip(ops, [left, *rights], rights, strict=False)
            return min(apply(_OPERATORS[type(op)], x, y) for op, x, y in links)
        case ast.UnaryOp(ast.USub(), operand):
            return -of(operand)
        case ast.UnaryOp(ast.Not(), operand):
            return not of(operand)
        case ast.BoolOp(op, parts):
            results = [*map(of, parts)] if dry else map(of, parts)
            return all(results) if isinstance(op, ast.And) else any(results)
        case ast.Call(ast.Name(id=name), [left, right], []) if name.lower() in _FUNCTIONS:
            return apply(_FUNCTIONS[name.lower()], left, right)
    raise ValueError(f"{ast.unparse(node)!r} is not allowed; use {_ALLOWED}")
