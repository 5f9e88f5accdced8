"""Run where deltalake and pyiceberg are installed: write tables with a past into a folder."""

import sys
from datetime import date
from decimal import Decimal

import pyarrow
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import StringType

folder = sys.argv[1]
row = {"id": 1, "day": "mon", "lines": [{"sku": "a", "size": {"cm": 1.5}}]}
rows = pyarrow.Table.from_pylist([row])
wider = pyarrow.Table.from_pylist([row | {"note": "b"}])

for name in ("delta", "checkpointed"):
    path = f"{folder}/{name}"
    write_deltalake(path, rows, partition_by=["day"], description="Orders.")
    write_deltalake(path, wider, mode="append", schema_mode="merge")
    write_deltalake(path, wider, mode="append")
DeltaTable(path).create_checkpoint()
write_deltalake(path, wider, mode="append")

counted = pyarrow.table(
    {
        "n": [5, None, -3, 99],
        "price": [Decimal("1.50"), Decimal("-2.25"), None, Decimal("9.00")],
        "on": [date(2024, 1, day) for day in (2, 1, 3, 9)],
        "word": ["a", None, None, "z"],
    }
)
for name in ("counted_delta", "counted_checkpointed"):
    path = f"{folder}/{name}"
    for start in range(4):
        write_deltalake(path, counted.slice(start, 1), mode="append")
    if name == "counted_checkpointed":
        DeltaTable(path).create_checkpoint()
    DeltaTable(path).delete("n = 99")

catalog = SqlCatalog("own", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
catalog.create_namespace("db")
table = catalog.create_table(
    "db.iceberg",
    rows.schema,
    location=f"file://{folder}/iceberg",
    properties={"comment": "Orders."},
)
with table.update_spec() as spec:
    spec.add_field("day", IdentityTransform())
table.append(rows)
with table.update_schema() as schema:
    schema.add_column("note", StringType(), doc="Free text.")

table = catalog.create_table(
    "db.counted", counted.schema, location=f"file://{folder}/counted_iceberg"
)
table.append(counted.slice(0, 2))
table.append(counted.slice(2))
table.delete("n = 99")
