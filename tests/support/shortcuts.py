"""Spares the tests' own process the set-up that each command would repeat, with the same results.

A command that a test starts as a process takes none of these shortcuts.
"""

from functools import cache, partial

import pymysql
import pytest
from sqlalchemy import create_engine, create_mock_engine

from ingest.catalog.store import database, sqlite
from ingest.catalog.store.tables import metadata


class _ByDialectName(dict):
    """SQLAlchemy's keys start with an engine's own dialect object, so no other would find them."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@cache
def _compiled_tables(dialect, create_all=metadata.create_all):
    statements = []
    engine = create_mock_engine(f"{dialect}://", lambda each, *_: statements.append(each))
    create_all(engine, checkfirst=False)
    texts = [str(each.compile(dialect=engine.dialect)) for each in statements]
    return texts if dialect == "sqlite" else [";".join(texts)]


def _create_tables(connection, checkfirst):
    for statement in _compiled_tables(connection.dialect.name):
        connection.exec_driver_sql(statement)


def _connect_unsynced(*arguments, connect=sqlite.connect, **options):
    """No test cuts the power, and a sync waits for whatever another test is installing."""
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA synchronous=OFF")
    return connection


_new_tls_context = pymysql.Connection._create_ssl_ctx
_usual_tls_context = cache(partial(_new_tls_context, None, {}))


def _tls_context(connection, options):
    """PyMySQL reads all of the system's certificates for each connection."""
    return _new_tls_context(connection, options) if options else _usual_tls_context()


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    options = {"compiled_cache": _ByDialectName()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_engine", partial(create_engine, execution_options=options))
        patch.setattr(metadata, "create_all", _create_tables)
        patch.setattr(sqlite, "connect", _connect_unsynced)
        patch.setattr(pymysql.Connection, "_create_ssl_ctx", _tls_context)
        yield
