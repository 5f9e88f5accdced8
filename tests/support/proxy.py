"""Debian's nginx on loopback, as a TLS proxy with a certificate of its own."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.served import wait_until
from tests.support.servers import program

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {{
    listen {host}:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location / {{ proxy_pass {upstream}; {headers} }}
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def tls_proxy(folder, port, upstream, headers, directives="", host="127.0.0.1"):
    folder.mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    files = "-subj /CN=localhost -keyout key.pem -out cert.pem"
    command = [program("openssl", "openssl"), *request.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    lines = "".join(f"proxy_set_header {name} {value};" for name, value in headers.items())
    lines += directives
    config = _CONFIG.format(host=host, port=port, upstream=upstream, headers=lines)
    (folder / "nginx.conf").write_text(config)
    flags = "-p", folder, "-c", "nginx.conf", "-e", "stderr"
    with subprocess.Popen([program("nginx", "nginx"), *flags]) as process:
        try:
            # It writes this once it listens.
            wait_until(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None
            yield
        finally:
            process.terminate()
