"""A file host on loopback that can lack a file, be busy or cut a transfer off."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Upstream(ThreadingHTTPServer):
    """`faults` lists what a path's next requests meet: an HTTP status, "drop", "cut" or a URL to redirect to."""

    request_queue_size = 32

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.cut_off, self.requests = {}, set(), []
        self.faults, self.tokens = {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """The Hub's client asks this before each file."""
        content = self.server.files.get(unquote(self.path))
        self.send_response(404 if content is None else 200)
        self.send_header("X-Error-Code", "EntryNotFound" if content is None else "")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()

    def do_GET(self):
        path = unquote(self.path)
        if path.startswith("/api/"):  # the Hub's client asks for things of its own, at times; they are no downloads
            self.send_error(404)
            return
        self.server.requests.append(path)
        self.server.tokens.append(self.headers["Authorization"])
        fault = self.server.faults[path].pop(0) if self.server.faults.get(path) else None
        if fault == "drop":
            return
        if fault and fault != "cut":
            self.send_response(fault if isinstance(fault, int) else 302)
            self.send_header(*(("Retry-After", "30") if fault == 429 else ("Location", str(fault))))
            self.end_headers()
            return
        if path not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault or path in self.server.cut_off else content)

    def log_message(self, *arguments):
        pass
