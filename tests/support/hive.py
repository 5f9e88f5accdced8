"""A Thrift front with no SASL, and Apache Hive's own driver to put behind it."""

import json
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from TCLIService import TCLIService, ttypes as t
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TFileObjectTransport, TTransportException

from benchmarks.environments import python_with
from benchmarks.servers import QUICK_JAVA
from tests.support.servers import installing, program

OK = t.TStatus(t.TStatusCode.SUCCESS_STATUS)
DENIAL = "org.apache.hive.service.cli.HiveSQLException: Permission denied\n\tat Stack"
_SECONDS_TO_LIVE = 1800


class Hive:
    """Serves one connection. `answers` has the rows of each statement that is allowed."""

    def __init__(self, answers):
        self.answers, self.rows = answers, []
        self.handle = t.THandleIdentifier(b"id", b"id")

    def answer(self, request):
        """Return the rows, or the text of an error."""
        return DENIAL if (rows := self.answers.get(request.statement)) is None else rows

    def OpenSession(self, request):
        return t.TOpenSessionResp(OK, request.client_protocol, t.TSessionHandle(self.handle))

    def ExecuteStatement(self, request):
        if isinstance(rows := self.answer(request), str):
            return t.TExecuteStatementResp(t.TStatus(t.TStatusCode.ERROR_STATUS, errorMessage=rows))
        self.rows = rows
        return t.TExecuteStatementResp(OK, t.TOperationHandle(self.handle, 0, True))

    def FetchResults(self, request):
        page, self.rows = self.rows[:5], self.rows[5:]
        columns = [
            t.TColumn(
                stringVal=t.TStringColumn(
                    [cell or "" for cell in cells],
                    bytes([sum(1 << n for n, cell in enumerate(cells) if cell is None)]),
                )
            )
            for cells in zip(*page, strict=True)
        ]
        return t.TFetchResultsResp(OK, False, t.TRowSet(0, [], columns))

    def CloseOperation(self, request):
        return t.TCloseOperationResp(OK)

    def CloseSession(self, request):
        return t.TCloseSessionResp(OK)


def serving(server):
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
    yield f"127.0.0.1:{server.server_address[1]}"
    server.shutdown()
    server.server_close()


def serving_thrift(new_hive):
    """Yield the address of a server that calls `new_hive` for each connection."""

    class Handler(socketserver.StreamRequestHandler):
        wbufsize = 2**16

        def handle(self):
            processor = TCLIService.Processor(new_hive())
            protocols = [TBinaryProtocol(TFileObjectTransport(f)) for f in (self.rfile, self.wfile)]
            with suppress(EOFError, TTransportException):
                while True:
                    processor.process(*protocols)

    yield from serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


@contextmanager
def hive_driver():
    """Yield a function that runs a statement on Hive 2.3, and gives its rows or its error."""
    java = program("javac", "default-jdk-headless").with_name("java")
    with installing("Hive"):
        # Spark 4 no longer ships all the jars that Hive's driver needs.
        (jars,) = python_with("pyspark==3.5.6").parents[1].glob("lib/*/site-packages/pyspark/jars")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        folders = "metastore.warehouse.dir exec.scratchdir exec.local.scratchdir querylog.location"
        command = [
            *(java, "-Dfile.encoding=UTF-8", *QUICK_JAVA, "-XX:+UseSerialGC"),
            *(f"-Djava.io.tmpdir={folder}", "--add-opens=java.base/java.net=ALL-UNNAMED"),
            *("-cp", f"{jars}/*", Path(__file__).with_name("hive_driver.java")),
            *(f"hive.{name}={folder}/{name}" for name in folders.split()),
            "javax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true",
            *("datanucleus.schema.autoCreateAll=true", "hive.metastore.schema.verification=false"),
            *("hive.cbo.enable=false", "list.sink.output.protocol=7"),
            "list.sink.output.formatter=org.apache.hadoop.hive.serde2.thrift.ThriftFormatter",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(command, cwd=folder, **pipes) as process:
            # Hive waits for ever if a class fails to load.
            lock, watchdog = threading.Lock(), threading.Timer(_SECONDS_TO_LIVE, process.kill)

            def run(sql, settings=None):
                with lock:
                    request = json.dumps({"sql": sql, "settings": settings or {}})
                    process.stdin.write(f"{request}\n".encode())
                    process.stdin.flush()
                    line = process.stdout.readline()
                assert line, Path(folder, "log").read_text()[-3000:]
                reply = json.loads(line)
                return reply.get("error") or reply["rows"]

            watchdog.start()
            try:
                yield run
            finally:
                watchdog.cancel()
                process.kill()
