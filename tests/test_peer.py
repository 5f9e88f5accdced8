"""DataHub's client, as the tests and benchmarks run it."""

from tests.support import shop
from tests.support.datahub import datahub_cli, datahub_python
from tests.support.workspace import step

WITHOUT_NETWORK = """
import runpy, sys

def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        print("tried the network")
        raise OSError(event)

sys.addaudithook(refuse)
sys.argv.pop(0)
runpy.run_path(sys.argv[0])
"""


def test_a_run_looks_up_no_version_and_sends_no_telemetry(work):
    work.write("in.json", shop.shop())
    recipe = {"source": step("file", path="in.json"), "sink": step("file", filename="out.json")}
    command = [datahub_cli()[1], "ingest", "-c", work.write("theirs.yml", recipe)]
    assert "tried the network" not in datahub_python(work.folder, "-c", WITHOUT_NETWORK, *command)
    assert work.read_json("out.json")
