from .api.builders import (
    ColumnType as ColumnType,
    column as column,
    container as container,
    dataset as dataset,
    dataset_urn as dataset_urn,
    platform_aspect as platform_aspect,
)
from .api.config import (
    AllowDeny as AllowDeny,
    AnyCase as AnyCase,
    Config as Config,
    Environment as Environment,
    Filter as Filter,
    HeaderValue as HeaderValue,
    OneOrMany as OneOrMany,
    PlatformName as PlatformName,
    Regex as Regex,
)
from .api.context import Context as Context
from .api.errors import (
    ConfigError as ConfigError,
    IngestError as IngestError,
    NotFoundError as NotFoundError,
    did_you_mean as did_you_mean,
    needing_extra as needing_extra,
)
from .api.plugins import Sink as Sink, Source as Source, Transformer as Transformer
from .api.run import Run as Run
from .api.views import CatalogView as CatalogView, KnownDataset as KnownDataset
from .api.work_unit import WorkUnit as WorkUnit
from .classification.marks import Classifier as Classifier, ClassifierConfig as ClassifierConfig
from .client import connect as connect
from .config.match import EntityTypes as EntityTypes, Match as Match
from .config.names import checked_name as checked_name, ownership_type as ownership_type
from .config.references import (
    Domain as Domain,
    Groups as Groups,
    Owners as Owners,
    OwnershipType as OwnershipType,
    Tags as Tags,
    Terms as Terms,
)
from .model import Json as Json
from .model.aspects import no_stamp as no_stamp
from .model.builtin import BUILT_IN_TYPES as BUILT_IN_TYPES, to_urn as to_urn
from .model.field_paths import simple_path as simple_path
from .model.glossary import glossary_id as glossary_id
from .model.naming import Namer as Namer
from .model.record import Record as Record
from .model.registry import values_at as values_at
from .model.typed_text import as_seen as as_seen, hidden_in as hidden_in, spellings as spellings
from .model.urn import (
    dataset_name as dataset_name,
    entity_type_of as entity_type_of,
    field_urn as field_urn,
    guid as guid,
    is_urn as is_urn,
    make_urn as make_urn,
    split_urn as split_urn,
    unescape as unescape,
)
from .model.wire import read_entry as read_entry
from .pipeline.emitter import emit as emit
