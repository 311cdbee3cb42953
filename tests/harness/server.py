"""A loopback HTTP server for a folder. It honours Range, and misbehaves on request."""
import fnmatch
import http.server
import ssl
import sys
import threading
import urllib.parse


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        try:
            self.serve()
        except ConnectionError:
            pass

    do_HEAD = do_GET

    def serve(self):
        # Asked as a proxy, the path is a whole URL.
        path = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)
        fault = self.server.note(self, path)
        file = self.server.folder / path.removeprefix("/moved").lstrip("/")
        file = file / "index.html" if file.is_dir() else file
        if callable(fault):
            fault = fault(self)
        if isinstance(fault, int):
            return self.answer(fault)
        if fault in ("redirect", "loop", "to file"):
            places = {"redirect": f"/moved{path}", "loop": path, "to file": file.as_uri()}
            return self.answer(302, Location=places[fault])
        if fault == "portal":
            return self.answer(200, b"<html>Please sign in</html>", Content_Type="text/html")
        if not file.is_file():
            return self.answer(404)
        headers = {"Content_Type": "text/html"} if file.suffix == ".html" else {}
        if not fault and not self.headers["Range"] and self.command == "GET":
            self.answer(200, length=file.stat().st_size, **headers)
            with file.open("rb") as source:
                return self.connection.sendfile(source)
        body, status = file.read_bytes(), 200
        body = {"corrupt": body[:-1] + bytes([body[-1] ^ 1]), "longer": body + b"x" * 100000,
                "shorter": body[:-1]}.get(fault, body)
        if self.headers["Range"] and fault != "ignore range":
            start = int(self.headers["Range"].removeprefix("bytes=").split("-")[0])
            headers["Content_Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            body, status = body[start:], 206
        cut = len(body) // 2 if fault in ("cut", "stall") else len(body)
        self.answer(status, body[:cut], len(body), **headers)
        if fault == "stall":
            self.wfile.flush()
            self.server.stopping.wait()


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64
    handler = Handler

    def __init__(self, folder, certificate=None):
        super().__init__(("127.0.0.1", 0), self.handler)
        self.folder = folder
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)
        self.requests = []
        self.client_ports = set()
        self.faults = {}
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __str__(self):
        return self.url

    def __exit__(self, *_):
        self.stop()

    def handle_error(self, request, client_address):
        """A client may refuse the certificate, or be killed."""
        if not isinstance(sys.exc_info()[1], (ssl.SSLError, ConnectionError)):
            super().handle_error(request, client_address)

    def misbehave(self, glob, *faults):
        """One fault for each request that fits; after the last, all is well."""
        self.faults[glob] = list(faults)

    def note(self, handler, path):
        self.requests.append((handler.path, handler.headers))
        self.client_ports.add(handler.client_address[1])
        for glob, faults in self.faults.items():
            if faults and fnmatch.fnmatch(path, glob):
                return faults.pop(0)
        return None

    def asked(self, glob):
        """The headers of the requests that fit."""
        return [headers for path, headers in self.requests if fnmatch.fnmatch(path, glob)]

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()
