"""Arithmetic for models. The expression is parsed and never run, and its numbers are of bounded size."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, Underflow, localcontext

from orchestra.errors import InputError
from orchestra.plugins.tools import tool

MAX_CHARS = 500
_SHOWN_DIGITS = 28  # of a fraction; a whole number keeps all of its own
_EXACT_DECIMALS = Context(prec=130, Emax=100, Emin=-100, rounding=ROUND_HALF_UP)
_EXACT_DECIMALS.traps[Underflow] = True
_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**"})


def _floor_divide(left: Decimal, right: Decimal) -> Decimal:
    return (left / right).to_integral_value("ROUND_FLOOR")


_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda left, right: left - right * _floor_divide(left, right),
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": Decimal.sqrt,
    "round": lambda value, places=0: value.quantize(Decimal(1).scaleb(-places)),
}


@tool
def calculator(expression: str) -> str:
    """Work out arithmetic such as (1200 - 150) * 0.8. It knows + - * / // % ** and abs, min, max, round and sqrt."""
    if len(expression) > MAX_CHARS:
        raise InputError(f"the expression is longer than {MAX_CHARS} characters")
    text = " ".join(expression.translate(_SIGNS).split())
    try:
        with localcontext(_EXACT_DECIMALS) as context:
            value = _value(ast.parse(text, mode="eval").body, text)
            if not value.is_finite():
                raise OverflowError
            context.prec = max(_SHOWN_DIGITS, value.adjusted() + 1)
            return f"{(value + 0).normalize():f}"
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        raise InputError("write only arithmetic, with no units, names or thousands separators") from None
    except ArithmeticError:
        raise InputError("the result is undefined, too large or too small") from None


def _value(node: ast.AST, text: str) -> Decimal:
    match node:
        case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
            return +Decimal(ast.get_source_segment(text, node) or "")
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, text), _value(right, text))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, text))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(argument, text) for argument in arguments))
    raise SyntaxError
