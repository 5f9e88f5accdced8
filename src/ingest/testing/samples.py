"""Work units of every form that a transformer or a sink may be handed."""

from ingest.api.builders import column, container, dataset
from ingest.api.work_unit import WorkUnit
from ingest.model.record import Record
from ingest.model.urn import dataset_urn


def sample_units() -> list[WorkUnit]:
    shop = container("postgres", {"database": "shop"})
    customers = dataset(
        "postgres",
        "shop.public.customers",
        parent=shop.urn,
        description="Everyone who has ordered.",
        columns=[column("id", "number", primary_key=True), column("email")],
    )
    customers.add_tags("core")
    customers.add_owners("maya")
    customers.add(Record("datasetProfile", {"timestampMillis": 1_700_000_000_000, "rowCount": 3}))
    odd = dataset("postgres", "shop.public.café orders (old), v2", upstreams=[customers.urn])
    for unit in (shop, customers, odd):
        unit._assumed, unit._named = {}, {}
    patched = WorkUnit(dataset_urn("hive", "logs.visits"))
    patch = [{"op": "add", "path": "/tags/urn:li:tag:raw", "value": {"tag": "urn:li:tag:raw"}}]
    patched.add(Record("globalTags", patch, "PATCH"))
    return [
        shop,
        customers,
        odd,
        patched,
        WorkUnit("urn:li:dashboard:(looker,dashboards.1)", {"status": {"removed": False}}),
        WorkUnit("urn:li:gadget:unmodelled", {"gadgetInfo": {"size": 3}}),
    ]
