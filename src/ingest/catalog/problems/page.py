"""A page of problems. It is apart from the code that fills it, which is slow to import."""

import msgspec

from ingest.catalog.problems.problem import Problem

PAGE_SIZE = 20


class Overview(msgspec.Struct):
    """Holds a page of what is wrong now."""

    problems: list[Problem]
    total: int
    own: list[Problem]
    """The first of those on what the person owns. Their hits may not be worked out."""
    own_total: int
    size: int = PAGE_SIZE
