"""The tools `edit` and `suggest`."""

from typing import Annotated, Literal

from msgspec import Meta

from ingest.catalog import ASSISTANT, Catalog, EditRequest, edit_requests
from ingest.mcp.answers import Answer, present
from ingest.mcp.tool import Arguments, Name, Text
from ingest.mcp.tools.changes import entity_change
from ingest.mcp.tools.naming import find_column

_KINDS = ("owners", "tags", "terms", "domains", "links")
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
    add_links: _Names = []
    remove_links: _Names = []
    propagation: Literal["none", "copies", "sensitive", "default"] | None = None
    deprecated: bool | None = None
    deprecation_note: str = ""
    replacement: Annotated[Text, Meta(description="What to use instead, if deprecated.")] = ""

    def requests(self) -> list[EditRequest]:
        add, remove = (
            {kind: getattr(self, f"{verb}_{kind}") for kind in _KINDS} for verb in ("add", "remove")
        )
        return edit_requests(
            add,
            remove,
            self.description,
            propagation=self.propagation,
            deprecated=self.deprecated,
            deprecation_note=self.deprecation_note,
            replacement=self.replacement,
        )


class Suggest(Edit):
    reason: Annotated[Text, Meta(description="Why, for whoever decides.")] = ""


def edit(catalog: Catalog, asked: Edit, person: str) -> Answer:
    """Change the description, owners, tags, terms, domain or deprecation of an asset or a column.

    It changes only the catalog, never the data. Each call is one run under the assistant's own
    name, which a person can roll back by the `run_id` in the answer.
    """
    found, types = find_column(catalog, asked.name, asked.column), catalog.model().registry()
    done = catalog.edit(ASSISTANT + person, found.urn, asked.requests(), found.column)
    changed = [entity_change(change, types) for change in done.changes]
    facts = present(run_id=done.run_id, changed=changed, warnings=done.notes)
    notes = ["The catalog shows the same as before."] * (not changed)
    notes += [f"To undo it: ingest rollback --run-id {done.run_id}"] * bool(done.run_id)
    return Answer(facts, notes=notes)


def suggest(catalog: Catalog, asked: Suggest, person: str) -> Answer:
    """Propose a change to what the catalog says of an asset or a column.

    Nothing changes until an owner of the asset or an admin accepts it.
    """
    found = find_column(catalog, asked.name, asked.column)
    made = catalog.suggest(
        ASSISTANT + person, found.urn, asked.requests(), found.column, asked.reason
    )
    facts = present(id=made.id, suggested=made.summary, warnings=made.notes)
    return Answer(
        facts,
        notes=["An owner or an admin decides. `threads` has the outcome, by this id."],
    )
