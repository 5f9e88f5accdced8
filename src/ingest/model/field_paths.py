"""Column names inside a schema, which DataHub spells in two ways."""

import re

# A type's name may hold dots, and a field's name brackets.
_ANNOTATION = re.compile(r"\.\[\w+=(?:[^\[\]]++|\[[^\[\]]*+\])*+\](?![^.])")


def simple_path(field_path: str) -> str:
    """Return a field path without its type marks: `a.b` for `[version=2.0].[type=struct].a.b`."""
    if not field_path.startswith("[version="):
        return field_path
    return _ANNOTATION.sub("", f".{field_path}")[1:]


def overlap(one: str, other: str) -> bool:
    """Return whether two columns are the same, in any case, or one is a field of the other."""
    one, other = f"{one.lower()}.", f"{other.lower()}."
    return one.startswith(other) or other.startswith(one)


def renamed_path(field_path: str, name: str) -> str:
    """Return the field path whose simple path is `name`, with the type marks of this one."""
    old = simple_path(field_path)
    if old == field_path or old.count(".") != name.count("."):
        return name
    steps = iter(name.split("."))
    pieces = re.split(f"({_ANNOTATION.pattern})", f".{field_path}")
    pieces[::2] = [
        "".join(f".{next(steps)}" for _ in piece.split(".")[1:]) for piece in pieces[::2]
    ]
    return "".join(pieces)[1:]
