from .column_types import column_type as column_type
from .config import (
    Domains as Domains,
    ProcedureConfig as ProcedureConfig,
    Profiling as Profiling,
    RelationalConfig as RelationalConfig,
    WarehouseConfig as WarehouseConfig,
)
from .locations import lake_urn as lake_urn, storage_urn as storage_urn
from .naming import NamingConfig as NamingConfig
from .partial_names import PartialNames as PartialNames
from .platforms import (
    Platform as Platform,
    Traits as Traits,
    register_platform as register_platform,
)
from .profiling.values import value_text as value_text
from .reader import Reader as Reader
from .sql_text import SqlTextConfig as SqlTextConfig
from .tables import (
    Column as Column,
    ForeignKey as ForeignKey,
    Kind as Kind,
    ReadError as ReadError,
    Routine as Routine,
    Table as Table,
)
from .walk import RelationalSource as RelationalSource
