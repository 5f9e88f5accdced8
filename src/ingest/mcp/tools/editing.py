"""The `edit` tool."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import ASSISTANT, Catalog, edit_requests
from ingest.mcp.answers import Answer, present
from ingest.mcp.tool import Arguments, Name, Text
from ingest.mcp.tools.changes import entity_change
from ingest.mcp.tools.naming import find_column

_KINDS = ("owners", "tags", "terms", "domains")
_Names = Annotated[list[Text], Meta(max_length=100)]
_ABOUT_DESCRIPTION = "It replaces the present one. Empty shows the source's again."


class Edit(Arguments):
    name: Name
    column: Annotated[Text, Meta(description="Edit this column, and not the table.")] = ""
    description: Annotated[str, Meta(description=_ABOUT_DESCRIPTION)] | None = None
    add_owners: _Names = []
    remove_owners: _Names = []
    add_tags: _Names = []
    remove_tags: _Names = []
    add_terms: _Names = []
    remove_terms: _Names = []
    add_domains: _Names = []
    remove_domains: _Names = []


def edit(catalog: Catalog, asked: Edit, person: str) -> Answer:
    """Set the description of an asset or a column, or change its owners, tags, terms or domain.

    It changes only the catalog, never the data. Each call is one run under the assistant's own
    name, which a person can roll back by the `run_id` in the answer.
    """
    add, remove = (
        {kind: getattr(asked, f"{verb}_{kind}") for kind in _KINDS} for verb in ("add", "remove")
    )
    requests = edit_requests(add, remove, asked.description)
    found, types = find_column(catalog, asked.name, asked.column), catalog.model().registry()
    done = catalog.edit(ASSISTANT + person, found.urn, requests, found.column)
    changed = [entity_change(change, types) for change in done.changes]
    facts = present(run_id=done.run_id, changed=changed, warnings=done.notes)
    notes = ["The catalog shows the same as before."] * (not changed)
    return Answer(facts, notes=[*notes, f"To undo it: ingest rollback --run-id {done.run_id}"])
