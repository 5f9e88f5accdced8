"""The option by which a source puts tables in domains."""

from ingest.api.config import AllowDeny
from ingest.api.references import Domain
from ingest.api.work_unit import WorkUnit

Domains = dict[Domain, AllowDeny]


def add_domains(unit: WorkUnit, name: str, domains: Domains) -> None:
    unit._add_labels("domain", [domain for domain, names in domains.items() if names.allows(name)])
