"""A private certificate authority, and a proxy that tunnels to servers on loopback."""
import re
import select
import socket
import subprocess

from .server import Handler, Server

# All by which the host that runs the tests may tell a client whom to trust, or which way to go.
HOST_SETTINGS = re.compile(r"SSL|CERT|CA_BUNDLE|_proxy$|^PIP_|^CONDA|^MAMBA", re.IGNORECASE)


def without_host_settings(env):
    return {name: value for name, value in env.items()
            if name.startswith("CUDABOX_") or not HOST_SETTINGS.search(name)}


class Authority:
    """`bundle` is what a client must trust; `server` has a key and a certificate for 127.0.0.1."""

    def __init__(self, folder):
        folder.mkdir()
        self.bundle, self.server = folder / "ca.pem", folder / "server.pem"

        def issue(name, *options):
            subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                            "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={folder.name} {name}",
                            "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
                           cwd=folder, check=True, capture_output=True)
        issue("ca", "-addext", "keyUsage=critical,keyCertSign")
        issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1",
              "-addext", "basicConstraints=critical,CA:FALSE")
        self.server.write_text(self.server.read_text() + (folder / "server.key").read_text())


class Tunnel(Handler):
    def do_CONNECT(self):
        host, port = self.path.split(":")
        if host != "127.0.0.1":
            return self.answer(403)
        with socket.create_connection((host, int(port))) as far:
            self.server.ports.add(far.getsockname()[1])
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            try:
                while True:
                    for end in select.select(list(other), [], [])[0]:
                        # More than a record of TLS, so that none is left where select() cannot see.
                        if not (data := end.recv(1 << 16)):
                            return None
                        other[end].sendall(data)
            except OSError:
                return None


class Proxy(Server):
    handler = Tunnel

    def __init__(self, **options):
        super().__init__(None, **options)
        self.ports = set()

    def carried_all_to(self, server):
        return bool(server.client_ports) and server.client_ports <= self.ports
