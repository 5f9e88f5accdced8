"""Fetches a project from its repository, and links to its files there."""

import os
import re
import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ingest import IngestError
from ingest.sources.looker.lookml.config import GitInfo

_ANY_PROTOCOL, _NETWORK_ONLY = "ssh:https:http:git:file", "ssh:https"
_ADDRESS = re.compile(r"(?:(\w+)://)?(?:[^/]*@)?([\w.-]+)(:\d+(?=/))?(?!://)[:/](.+?)(?:\.git)?/*")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


class Address(NamedTuple):
    host: str
    web: str
    ssh: str


def address_of(repo: str) -> Address | None:
    if re.fullmatch(r"[\w-]+/[\w.-]+", repo):
        repo = f"github.com/{repo}"
    if repo.startswith(".") or not (found := _ADDRESS.fullmatch(repo)):
        return None
    scheme, host, port, path = found.groups()
    start = f"{scheme}://{host}{port or ''}" if scheme in ("http", "https") else f"https://{host}"
    return Address(host, f"{start}/{path}", f"git@{host}:{path}.git")


def link(git: GitInfo, path: str) -> str | None:
    address, template = address_of(git.repo), git.url_template
    if address and not template and re.match(r"git(hub|lab)\.", address.host):
        template = "{repo_url}" + "/-" * ("gitlab" in address.host) + "/blob/{branch}/{file_path}"
    if not template or (not address and "{repo_url}" in template):
        return None
    path = "/".join(filter(None, [(git.url_subdir or "").strip("/"), path]))
    values = {"repo_url": address.web if address else "", "branch": quote(git.branch)}
    values["file_path"] = quote(path)
    return re.sub(r"\{(\w+)\}", lambda v: values.get(v[1], v[0]), template)


def fetch(git: GitInfo, folder: Path, cure: str, *, from_manifest: bool = False) -> None:
    """Fetch one commit into a new folder. A manifest's URL may not name this machine's files."""
    url, timeout = _url(git), git.clone_timeout
    with tempfile.TemporaryDirectory() as private:
        variables = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
        variables.pop("GIT_INDEX_FILE", None)
        variables |= {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": _NETWORK_ONLY if from_manifest else _ANY_PROTOCOL,
            "GIT_SSH_COMMAND": _ssh_command(git, Path(private, "key")),
        }
        run = partial(_git, variables=variables, timeout=timeout)
        inside = ("--git-dir", f"{private}/repository", "--work-tree", str(folder))
        folder.mkdir()
        try:
            run("init", "-q", "--bare", inside[1])
            try:
                run(*inside, "fetch", "-q", "--depth=1", "--", url, git.branch)
                commit = "FETCH_HEAD"
            except IngestError:
                # Not every server hands out a single commit by its hash.
                if not re.fullmatch("[0-9a-f]{7,64}", commit := git.branch):
                    raise
                run(*inside, "fetch", "-q", "--tags", "--", url, "+refs/heads/*:refs/remotes/r/*")
            run(*inside, "checkout", "-q", commit)
        except IngestError as error:
            raise IngestError(_LOGIN.sub("", f"Cannot clone {url}: {error} {cure}")) from None


def _git(*arguments: str, variables: dict[str, str], timeout: float) -> None:
    try:
        # Not a pipe, which a child of git's would hold open past the time-out.
        with tempfile.TemporaryFile("w+", errors="replace") as said:
            code = subprocess.run(
                ["git", *arguments],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                timeout=timeout,
            ).returncode
            said.seek(0)
            lines = [line for line in said.read().splitlines() if not line.startswith("Warning")]
    except FileNotFoundError:
        raise IngestError("git is not installed.") from None
    except subprocess.TimeoutExpired:
        raise IngestError(f"it takes over {timeout:g} seconds (`clone_timeout`).") from None
    if code:
        raise IngestError(" ".join(lines[:2]).removeprefix("fatal: ").strip().rstrip(".") + ".")


def _url(git: GitInfo) -> str:
    address = address_of(git.repo)
    if git.repo_ssh_locator or not address or git.repo.startswith("ssh://"):
        return git.repo_ssh_locator or git.repo
    if git.deploy_key or git.deploy_key_file:
        return git.repo if re.match(r"[^/]+@[^/]+:", git.repo) else address.ssh
    return git.repo if ":" in git.repo else address.web


def _ssh_command(git: GitInfo, copy: Path) -> str:
    options = ["-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=accept-new"]
    key = git.deploy_key.get_secret_value() if git.deploy_key else None
    if git.deploy_key_file:
        try:
            key = git.deploy_key_file.expanduser().read_text("utf-8-sig", "replace")
        except OSError as error:
            raise IngestError(f"Cannot read `deploy_key_file`: {error.strerror}.") from None
    if key:
        # ssh refuses a key that others may read, or that lacks its last line break.
        copy.touch(0o600)
        copy.write_text("\n".join(key.replace("\\n", "\n").strip().splitlines()) + "\n")
        options += ["-o", "IdentitiesOnly=yes", "-i", str(copy)]
    return f"{os.environ.get('GIT_SSH_COMMAND', 'ssh')} {shlex.join(options)}"
