"""What a repository on the Hub holds at one commit."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile

from hf_storal.store.digests import digest_file

Content = Path | bytes


@dataclass(frozen=True)
class Remote:
    api: HfApi
    repo_id: str
    repo_type: str
    commit: str | None
    is_private: bool
    files: dict[str, RepoFile]

    @classmethod
    def find(cls, api: HfApi, repo_id: str, repo_type: str, commit: str | None = None) -> "Remote | None":
        """By default at its last commit."""
        try:
            info = api.repo_info(repo_id, repo_type=repo_type, revision=commit)
        except RepositoryNotFoundError:
            return None
        tree = api.list_repo_tree(repo_id, repo_type=repo_type, revision=info.sha, recursive=True)
        files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
        return cls(api, repo_id, repo_type, info.sha, bool(info.private), files)

    def blob_id(self, path: str) -> str | None:
        """Git's id for a file's content."""
        return self.files[path].blob_id if path in self.files else None

    def holds(self, path: str, content: Content) -> bool:
        file = self.files.get(path)
        if not file or (isinstance(content, Path) and not content.is_file()):
            return False
        if file.size != (content.stat().st_size if isinstance(content, Path) else len(content)):
            return False
        if file.lfs and isinstance(content, Path):
            return digest_file(content) == file.lfs.sha256
        data = content.read_bytes() if isinstance(content, Path) else content
        if file.lfs:
            return hashlib.sha256(data).hexdigest() == file.lfs.sha256
        algorithm = "sha256" if len(file.blob_id) == 64 else "sha1"
        return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == file.blob_id

    def download(self, path: str) -> Path:
        return Path(self.api.hf_hub_download(self.repo_id, path, repo_type=self.repo_type, revision=self.commit))

    def read_text(self, path: str) -> str:
        return self.download(path).read_text(encoding="utf-8-sig") if path in self.files else ""
