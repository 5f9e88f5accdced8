"""A catalog from before the feed has its history in it, and gets health and monitors."""

import gzip

from tests.promises.catalog import FIXTURES
from tests.support.feed import changes, exported, mirrored
from tests.support.workspace import urn


def test_the_oldest_format_has_a_whole_feed_and_goes_on_from_there(work):
    stored = work.write("stored.db", gzip.decompress(FIXTURES[0].read_bytes()))
    if isinstance(work.catalog, str):
        work.cli("catalog", "copy", stored, work.catalog)
    else:
        stored.rename(work.catalog)
    mirror = mirrored(changes(work, "--bodies", "--reader", "mirror"))
    with work.open() as catalog:
        types = catalog.types()
    # An export also has time series, and key aspects that carry what DataHub lacks.
    for name, aspects in exported(work).items():
        for aspect, body in aspects.items():
            if not (types.aspect(aspect).series_key is not None or aspect.endswith("Key")):
                assert mirror[name][aspect] == body

    failing = work.json("search", "--health", "failing")["hits"]
    assert [hit["urn"] for hit in failing] == [urn("main.payments")]
    work.cli("monitor", "--at", "2026-12-28")
    assert {each["kind"] for each in changes(work, "--reader", "mirror")} == {"monitor"}
