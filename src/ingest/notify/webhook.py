"""Posts JSON that is signed by the Standard Webhooks scheme."""

import base64
import hmac
import time

import requests

from ingest.notify.failures import Undelivered, holding_logs


def post(url: str, key: bytes, id: str, body: bytes, timeout: float) -> None:
    """Post a signed body. Any answer but a 2xx is a failure, a redirect too."""
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "ingest",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    with (
        holding_logs(),
        requests.post(
            url, body, headers=headers, timeout=timeout, allow_redirects=False, stream=True
        ) as reply,
    ):
        status = reply.status_code
    if not 200 <= status < 300:
        hint = " A redirect is not followed." if 300 <= status < 400 else ""
        raise Undelivered(f"The server answered with status {status}.{hint}")
