"""Seeds for tests of random histories."""

import os
from itertools import cycle

import pytest


def each_seed(count):
    """Give a test its `seed`, with `new_catalog` on the two databases in turn.

    `REPLAY_SEEDS` sets another count.
    """
    seeds = range(int(os.environ.get("REPLAY_SEEDS", count)))
    cases = [*zip(cycle(["sqlite", "postgres"]), seeds)]
    return pytest.mark.parametrize(("new_catalog", "seed"), cases, indirect=["new_catalog"])
