"""Faults that urllib3 does not retry by itself."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
import requests

from ingest.io.http import retrying_session

HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"


@contextmanager
def answering(*replies, hang_up=False):
    """Each connection gets the next reply. It gives the address, and the replies not yet sent."""
    left = [*replies]

    def serve():
        while left:
            connection = stack.enter_context(listener.accept()[0])
            connection.recv(2**16)
            connection.sendall(left.pop(0))
            if hang_up:
                connection.shutdown(socket.SHUT_WR)

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", left


@pytest.mark.parametrize("hang_up", [True, False])
def test_a_reply_that_is_cut_or_stalls_halfway_is_asked_for_again(hang_up):
    with answering(HEAD + b"o", HEAD + b"ok", hang_up=hang_up) as (address, _):
        assert retrying_session(1, 1).get(f"http://{address}", timeout=(30, 1)).text == "ok"


def test_a_tls_connection_that_is_cut_is_tried_again():
    with answering(b"", b"", hang_up=True) as (address, left):
        with pytest.raises(requests.exceptions.SSLError):
            retrying_session(1, 1).get(f"https://{address}", timeout=30)
        assert not left
