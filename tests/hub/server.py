"""A small Hub on loopback, enough for the unmodified clients to upload and download."""

import base64
import hashlib
import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "hf_madeUpWriteToken"
READ_TOKEN = "hf_madeUpReadToken"
ROLES = {f"Bearer {TOKEN}": "write", f"Bearer {READ_TOKEN}": "read"}
LARGE_FILES = (".safetensors", ".parquet", ".model")
REPO_ID = r"(?P<repo_id>[^/]+/[^/]+)"
API = rf"/api/(?P<repo_type>model|dataset)s/{REPO_ID}"
SITE = rf"/(?:(?P<repo_type>dataset)s/)?{REPO_ID}"
ROUTES = {
    "whoami": ("GET", "/api/whoami-v2"),
    "create": ("POST", "/api/repos/create"),
    "validate": ("POST", "/api/validate-yaml"),
    "preupload": ("POST", rf"{API}/preupload/[^/]+"),
    "batch": ("POST", rf"{SITE}\.git/info/lfs/objects/batch"),
    "upload": ("PUT", r"/large/(?P<oid>\w+)"),
    "commit": ("POST", rf"{API}/commit/[^/]+"),
    "info": ("GET", rf"{API}(?:/revision/[^/]+)?"),
    "tree": ("GET", rf"{API}/tree/[^/]+(?:/(?P<path>.*))?"),
    "paths_info": ("POST", rf"{API}/paths-info/[^/]+"),
    "download": ("GET HEAD", rf"{SITE}/resolve/[^/]+/(?P<path>.+)"),
}


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def file_entry(path, content):
    """Git holds only a pointer to a large file."""
    entry = {"type": "file", "path": path, "size": len(content), "oid": blob_id(content)}
    if not path.endswith(LARGE_FILES):
        return entry
    oid = hashlib.sha256(content).hexdigest()
    return entry | {"oid": blob_id(oid.encode()), "lfs": {"oid": oid, "size": len(content), "pointerSize": len(oid)}}


@dataclass
class Repo:
    private: bool = False
    files: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return blob_id(repr([(path, blob_id(content)) for path, content in sorted(self.files.items())]).encode())

    def entries(self):
        folders = {path[: slash.start()] for path in self.files for slash in re.finditer("/", path)}
        return [{"type": "directory", "path": path, "oid": self.sha} for path in sorted(folders)] + [
            file_entry(path, content) for path, content in self.files.items()
        ]


class LoopbackHub(ThreadingHTTPServer):
    """`faults` maps a route's name to an HTTP status, or to "drop" for a connection that breaks in mid-request.

    `before` maps one to a function that runs first, as another user's change would.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {"model": {}, "dataset": {}}
        self.models, self.datasets = self.repos.values()
        self.large_files, self.faults, self.before, self.calls = {}, {}, {}, Counter()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def environment(self, home):
        """For a client of this server. The last three switch off calls that would not go to HF_ENDPOINT."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "DISABLE_SAFETENSORS_CONVERSION": "1",
        }


class Handler(BaseHTTPRequestHandler):
    def dispatch(self):
        url = urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.role = ROLES.get(self.headers["Authorization"])
        for route, (methods, pattern) in ROUTES.items():
            if self.command in methods.split() and (match := re.fullmatch(pattern, unquote(url.path))):
                return self.answer(route, match.groupdict())
        return self.fail(404, "No such route")

    do_GET = do_HEAD = do_POST = do_PUT = dispatch

    def answer(self, route, arguments):
        self.server.calls[route] += 1
        self.server.before.pop(route, lambda: None)()
        length, fault = int(self.headers["Content-Length"] or 0), self.server.faults.get(route)
        self.body = self.rfile.read(length // 2 if fault == "drop" else length)
        if fault == "drop":
            return None
        if fault:  # careless on purpose: it quotes the token back
            return self.fail(fault, f"Refused {self.headers['Authorization']}")
        if route in ("whoami", "create", "preupload", "batch", "commit"):
            if not self.role:
                return self.fail(401, "Invalid credentials in Authorization header")
            if self.role != "write" and route != "whoami":
                return self.fail(403, "This token is read-only")
        if "repo_id" in arguments:
            self.repo_id = arguments.pop("repo_id")
            self.repo = self.server.repos[arguments.pop("repo_type") or "model"].get(self.repo_id)
            if self.repo is None or (self.repo.private and not self.role):
                return self.fail(404 if self.role else 401, "Repository not found", "RepoNotFound")
        return getattr(self, route)(**arguments)

    def whoami(self):
        self.reply({"name": "user", "orgs": [{"name": "lab"}], "auth": {"accessToken": {"role": self.role}}})

    def create(self):
        request = json.loads(self.body)
        repo_id, repo_type = f"{request['organization']}/{request['name']}", request.get("type", "model")
        repos = self.server.repos[repo_type]
        status = 409 if repo_id in repos else 200
        repos.setdefault(repo_id, Repo(private=request.get("visibility") == "private"))
        self.reply({"url": f"{self.server.url}/{'datasets/' * (repo_type == 'dataset')}{repo_id}"}, status)

    def validate(self):
        metadata = yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        if re.fullmatch(r"([\w.-]+/)?[\w.-]+", metadata.get("base_model", "none")):
            return self.reply({})
        return self.reply({"errors": [{"message": '"base_model" is not a model id'}]}, 400)

    def preupload(self):
        files = [
            {**file, "uploadMode": "lfs" if file["path"].endswith(LARGE_FILES) else "regular", "shouldIgnore": False}
            for file in json.loads(self.body)["files"]
        ]
        self.reply({"files": files})

    def batch(self):
        objects = [
            {**item, "actions": {"upload": {"href": f"{self.server.url}/large/{item['oid']}"}}}
            for item in json.loads(self.body)["objects"]
        ]
        self.reply({"objects": objects})

    def upload(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            return self.fail(400, "The content doesn't match its digest")
        self.server.large_files[oid] = self.body
        return self.reply({})

    def commit(self):
        for operation in map(json.loads, self.body.splitlines()):
            value = operation["value"]
            if operation["key"] == "header" and value.get("parentCommit", self.repo.sha) != self.repo.sha:
                return self.fail(412, "A commit has happened since")
            if operation["key"] == "file":
                self.repo.files[value["path"]] = base64.b64decode(value["content"])
            elif operation["key"] == "lfsFile":
                self.repo.files[value["path"]] = self.server.large_files[value["oid"]]
            elif operation["key"] == "deletedFile":
                del self.repo.files[value["path"]]
        self.repo.commits += 1
        sha = self.repo.sha
        return self.reply({"commitUrl": f"{self.server.url}/{self.repo_id}/commit/{sha}", "commitOid": sha})

    def info(self):
        siblings = [{"rfilename": path} for path in self.repo.files]
        self.reply({"id": self.repo_id, "sha": self.repo.sha, "private": self.repo.private, "siblings": siblings})

    def tree(self, path):
        prefix = f"{path}/" if path else ""
        recursive = self.query.get("recursive", [""])[0].lower() == "true"
        below = [entry for entry in self.repo.entries() if entry["path"].startswith(prefix)]
        if path and not below:
            return self.fail(404, "Entry not found", "EntryNotFound")
        return self.reply([entry for entry in below if recursive or "/" not in entry["path"].removeprefix(prefix)])

    def paths_info(self):
        paths = parse_qs(self.body.decode())["paths"]
        self.reply([entry for entry in self.repo.entries() if entry["path"] in paths])

    def download(self, path):
        if path not in self.repo.files:
            return self.fail(404, "Entry not found", "EntryNotFound")
        content = self.repo.files[path]
        headers = {"ETag": f'"{blob_id(content)}"', "X-Repo-Commit": self.repo.sha}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""):
            first, last = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            return self.reply(content[first : last + 1], 206, headers)
        return self.reply(content, 200, headers)

    def fail(self, status, message, code=""):
        self.reply({"error": message}, status, {"X-Error-Code": code, "X-Error-Message": message})

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *arguments):
        """Tests read stderr, so it holds the client's words alone."""
