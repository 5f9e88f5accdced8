"""The option by which a source puts tables in domains."""

from ingest.api.config import AllowDeny
from ingest.api.work_unit import WorkUnit
from ingest.config.references import Domain

Domains = dict[Domain, AllowDeny]


def add_domains(unit: WorkUnit, name: str, domains: Domains) -> None:
    unit.add_domains(*(domain for domain, names in domains.items() if names.allows(name)))
