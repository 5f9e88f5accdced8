from .log.config import LogConfig as LogConfig
from .log.executions import Execution as Execution
from .log.query_log import QueryLog as QueryLog
