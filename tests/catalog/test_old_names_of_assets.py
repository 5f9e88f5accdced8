"""The old name of a table and of its dbt node leads to the one asset that they are."""

from ingest import Config, Source, column, dataset
from tests.support.identified import identified
from tests.support.workspace import step, urn


class NodeConfig(Config):
    name: str


class Node(Source):
    """Gives a dbt node with an id, as the sibling of the table of its name."""

    config: NodeConfig

    def read(self, ctx):
        unit = dataset("dbt", self.config.name, columns=[column("id", "string")])
        unit.aspects["siblings"] = {"siblings": [urn(self.config.name)], "primary": True}
        unit.system_id = "model.shop.orders"
        yield unit


def test_an_old_name_that_both_had_leads_to_the_table(work):
    for name in ("orders", "sales"):
        work.run(identified(**{name: "1 id"}))
        work.run(step(f"{__name__}:Node", name=name), name="dbt")
    with work.open() as catalog:
        found = catalog.look_up("orders")
    assert found.urn == urn("sales")
    assert found.renamed_from == urn("orders")
