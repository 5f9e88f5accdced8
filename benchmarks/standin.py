"""A loopback stand-in for a DataHub server. It accepts everything, and keeps what is posted."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CONFIG = {"noCode": "true", "versions": {"acryldata/datahub": {"version": "v1.3.0"}}}


class _AcceptsAll(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        posted = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "ingestProposalBatch" in self.path:
            self.server.batches.append(posted)
        body = json.dumps(_CONFIG if self.path == "/config" else {}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def standin() -> Iterator[tuple[str, list[bytes]]]:
    """Its address, and the batches that it has been sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _AcceptsAll) as server:
        server.batches = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.batches
        finally:
            server.shutdown()
