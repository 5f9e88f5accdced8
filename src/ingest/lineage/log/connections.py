"""Which connection a log's entry ran on."""

from collections import OrderedDict
from functools import lru_cache

from ingest.io.times import HOUR
from ingest.lineage.log.executions import Execution
from ingest.lineage.tables import Connection, Defaults

_CONNECTIONS_KEPT = 10_000
_UNNAMED_CONNECTION_IDLES = 6 * HOUR


@lru_cache(1000)
def defaults_of(database: str | None, schema: str | None) -> Defaults:
    return Defaults(database, (schema,) if schema else ())


class Connections:
    def __init__(self) -> None:
        self._connections: OrderedDict[object, tuple[int, Connection]] = OrderedDict()

    def of(self, execution: Execution, time: int) -> Connection:
        key = execution.session or ("user", execution.user)
        given = defaults_of(execution.database, execution.schema)
        earlier = self._connections.pop(key, None)
        last_used, connection = earlier or (time, Connection(given))
        if not execution.session:
            idle = time - last_used > _UNNAMED_CONNECTION_IDLES
            connection = Connection(given) if idle else connection
            connection.variables = frozenset()
        # A USE holds until the log itself names other defaults.
        if given != connection.initial:
            connection.defaults = connection.initial = given
        self._connections[key] = time, connection
        if len(self._connections) > _CONNECTIONS_KEPT:
            self._connections.popitem(last=False)
        return connection
