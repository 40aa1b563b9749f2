"""The loopback Hub, serving folders under the names of Hub models, at whatever revision is asked for."""

import re
from contextlib import contextmanager

from tests.hub.client import use_loopback_hub
from tests.hub.server import Handler, Repo

REVISION = re.compile(r"/(?:resolve|revision|tree|paths-info)/([^/?]+)")


class AtAnyRevision(Handler):
    """The server sees `main`, and the client gets back the commit that it pinned."""

    def parse_request(self):
        is_good = super().parse_request()
        asked, self.commit_asked = is_good and REVISION.search(self.path), None
        if asked:
            self.commit_asked = asked[1] if re.fullmatch(r"[0-9a-f]{40}", asked[1]) else None
            self.path = f"{self.path[: asked.start(1)]}main{self.path[asked.end(1) :]}"
        return is_good

    def reply(self, content, status=200, headers=None):
        repo = getattr(self, "repo", None)
        if repo:
            commit = self.commit_asked or repo.sha
            headers = {**(headers or {}), "X-Repo-Commit": commit}
            if isinstance(content, dict) and "sha" in content:
                content = {**content, "sha": commit}
        super().reply(content, status, headers)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def use_stand_in_hub(home, folders):
    """`folders` maps each Hub id to the folder that stands in for it."""
    with use_loopback_hub(home) as server:
        server.RequestHandlerClass = AtAnyRevision
        server.models.update({repo_id: Repo(files=files_in(folder)) for repo_id, folder in folders.items()})
        yield server
