"""One cache of compiled SQL for all the catalogs that the tests open in a process."""

from functools import partial

import pytest
from sqlalchemy import create_engine

from ingest.catalog.store import database


class _ByDialectName(dict):
    """SQLAlchemy's keys start with an engine's own dialect object, so no other would find them."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def shared_statements():
    """Each command opens the catalog anew, and would compile the same statements again."""
    options = {"compiled_cache": _ByDialectName()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_engine", partial(create_engine, execution_options=options))
        yield
