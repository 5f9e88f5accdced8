"""Renders Liquid with no files, no clock, and limits on time and memory."""

from collections.abc import Callable, Mapping, Sized
from functools import wraps
from typing import Any

from liquid import BoundTemplate, Environment, RenderContext, Undefined
from liquid.ast import Node
from liquid.builtin.expressions.primitive import RangeLiteral
from liquid.exceptions import LiquidError
from liquid.expression import Expression
from liquid.token import Token
from liquid.undefined import UNDEFINED

from ingest.sources.looker.lookml.constants import UNKNOWN

MAX_OUTPUT = 1_000_000
MAX_LOOPS = 10_000
MAX_STEPS = 5_000_000
"""In one rendering. A step is an item or a character that a range or a filter goes through."""
_STEPS_IN_A_TURN = 50

Lookup = Callable[[tuple[str, ...]], object]
_LOOKUP = "not a name"
_MULTIPLYING = ("join", "replace")


class _Unknown(Undefined):
    """Acts as nil in a condition. It never prints blank, which could name another table."""

    def __str__(self) -> str:
        return UNKNOWN


class _Context(RenderContext):
    """Limits the work of a whole rendering. The library limits only each loop and value."""

    _steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise ValueError(f"it takes over {MAX_STEPS:,} steps")

    def raise_for_loop_limit(self, length: int = 1) -> None:
        super().raise_for_loop_limit(length)
        self.spend(length * _STEPS_IN_A_TURN)

    def filter(self, name: str, token: Token | None) -> Callable[..., object]:
        function = super().filter(name, token)

        def counted(*arguments: object, **options: object) -> object:
            result = function(*arguments, **options)
            self.spend(sum(len(v) for v in (*arguments, result) if isinstance(v, Sized)))
            return result

        return counted

    def get(
        self, path: list[object], *, token: Token | None, default: object = UNDEFINED
    ) -> object:
        found = super().get(path, token=token, default=default)
        if not isinstance(found, Undefined):
            return found
        lookup: Any = self.globals[_LOOKUP]
        value = lookup(tuple(map(str, path)))
        return found if value is None else value


class _Range(RangeLiteral):
    """Counts a range's steps, as `contains` and `offset` walk through one without a loop."""

    __slots__ = ()

    def evaluate(self, context: RenderContext) -> range:
        found = super().evaluate(context)
        assert isinstance(context, _Context)
        context.spend(found.stop - found.start)
        return found


class _Template(BoundTemplate):
    context_class = _Context


class Sandbox(Environment):
    template_class = _Template
    loop_iteration_limit = MAX_LOOPS
    local_namespace_limit = output_stream_limit = MAX_OUTPUT
    logical_not_operator = logical_parentheses = True
    suppress_blank_control_flow_blocks = False

    def __init__(self) -> None:
        super().__init__(undefined=_Unknown, strict_filters=False)
        self.filters = {name: _guarded(name, function) for name, function in self.filters.items()}
        self.filters["sql_quote"] = lambda text: "'" + str(text).replace("'", "''") + "'"
        self.filters["sql_boolean"] = lambda value: "TRUE" if value else "FALSE"

    def compiled(self, text: str) -> Callable[[Mapping[str, Any], Lookup], str]:
        """Return a function that renders the text, or raises `ValueError`.

        Its `Lookup` gives what the variables lack, or None.
        """
        if len(text) > MAX_OUTPUT:
            raise ValueError(f"it has over {MAX_OUTPUT:,} characters")
        template = _attempt(self.from_string, text)
        _count_ranges(template)
        return lambda given, lookup: str(_attempt(template.render, {**given, _LOOKUP: lookup}))


def _count_ranges(template: BoundTemplate) -> None:
    """Make each range a `_Range`. The library's parser has no hook for that."""
    context = RenderContext(template)
    parts: list[Node | Expression] = [*template.nodes]
    while parts:
        part = parts.pop()
        if isinstance(part, Node):
            parts += *part.children(context, include_partials=False), *part.expressions()
            continue
        parts += part.children()
        if isinstance(part, RangeLiteral):
            part.__class__ = _Range


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except LiquidError as error:
        raise ValueError(str(error.message)) from None
    except (RecursionError, ArithmeticError, TypeError) as error:
        raise ValueError(str(error)) from None


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Check a filter's arguments first, as the library sees a result only once it is made."""

    @wraps(function)
    def guarded(left: object, *arguments: object, **options: object) -> object:
        if name == "date" and left in ("now", "today"):
            return UNKNOWN
        sizes = [_size(value) for value in (left, *arguments)]
        growth = sizes[-1] if name in _MULTIPLYING and arguments else 1
        if max(sizes) > MAX_OUTPUT or sizes[0] * growth > 10 * MAX_OUTPUT:
            raise ValueError(f"the filter `{name}` is given too much")
        if name != "default":
            left, *rest = (UNKNOWN if isinstance(v, Undefined) else v for v in (left, *arguments))
            arguments = tuple(rest)
        return function(left, *arguments, **options)

    return guarded


def _size(value: object) -> int:
    if isinstance(value, int):
        return value.bit_length() * 100
    return len(value) if isinstance(value, Sized) else 1
