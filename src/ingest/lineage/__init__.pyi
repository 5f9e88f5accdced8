from .branches import edges_through as edges_through
from .dialects import (
    DialectName as DialectName,
    dialect_names as dialect_names,
    dialect_of as dialect_of,
)
from .log.config import LogConfig as LogConfig
from .log.executions import Execution as Execution, JobExecution as JobExecution
from .log.query_log import QueryLog as QueryLog
from .remote_config import RemoteSystem as RemoteSystem, RemoteSystems as RemoteSystems
from .results import (
    ColumnEdge as ColumnEdge,
    Dependency as Dependency,
    Lineage as Lineage,
    TableJoin as TableJoin,
    Write as Write,
    upstream_lineage as upstream_lineage,
)
from .routines.summary import RoutineLineage as RoutineLineage
from .scripts.results import (
    DefinedColumn as DefinedColumn,
    DefinedTable as DefinedTable,
    Script as Script,
    ScriptProblem as ScriptProblem,
    ScriptsLineage as ScriptsLineage,
)
from .secrets.masking import mask_secrets as mask_secrets
from .sql_tracer import (
    Query as Query,
    ResultColumn as ResultColumn,
    Rows as Rows,
    SqlTracer as SqlTracer,
    trace_query as trace_query,
)
from .values import TableSchema as TableSchema
