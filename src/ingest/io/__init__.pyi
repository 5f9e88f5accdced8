from .addresses import address as address
from .data_files import read_text as read_text, read_yaml as read_yaml
from .http import (
    retry_policy as retry_policy,
    retrying_session as retrying_session,
    root_cause as root_cause,
)
from .json_stream import read_entries as read_entries
from .locations import is_url as is_url, opened as opened, shown as shown
from .scratch import scratch_database as scratch_database
from .times import DAY as DAY, milliseconds as milliseconds, moment as moment
