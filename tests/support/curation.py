"""Where a catalog has people's tags, for the tests of renames."""

import json

from ingest.model.urn import dataset_name


def tagged(work):
    """Each tag's places, as `TABLE` or `TABLE:COLUMN`, on entities that are gone too.

    A table has the last part of its name, and a container its own name.
    """
    entries, places = json.loads(work.export()), {}
    bodies = [(e["entityUrn"], e["aspectName"], e["aspect"]["json"]) for e in entries]
    named = ("containerProperties", "dataJobInfo", "dataFlowInfo")
    names = {urn: body["name"] for urn, aspect, body in bodies if aspect in named}
    for urn, aspect, body in bodies:
        if aspect == "globalTags":
            holders = {"": body}
        elif aspect == "editableSchemaMetadata":
            fields = body["editableSchemaFieldInfo"]
            holders = {f":{f['fieldPath']}": f.get("globalTags", {}) for f in fields}
        else:
            continue
        name = names.get(urn) or dataset_name(urn).replace("/", ".").rpartition(".")[2]
        for column, holder in holders.items():
            for tag in holder.get("tags", ()):
                places.setdefault(tag["tag"].removeprefix("urn:li:tag:"), []).append(name + column)
    return {tag: " ".join(sorted(found)) for tag, found in places.items()}


def tag(work, entity, name, column=None):
    work.cli("edit", entity, "--add-tag", name, *(["--column", column] if column else []))
