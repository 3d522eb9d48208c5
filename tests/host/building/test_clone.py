"""The clone step, under busybox, against real git servers."""

import base64
import hashlib
import json
from urllib.parse import quote

import pytest

from koptan.build.diagnosis import UNTIL_IT_PASSES
from koptan.network import Network
from koptan.reasons import Reason
from koptan.sandbox import gitserver, standins
from koptan.sandbox.gitserver import GitServer
from koptan.sandbox.layers import Files, Link
from tests.support.building.pipeline import Pipeline
from tests.support.servers.sshd import SshServer, key_pair
from tests.support.servers.website import Website

TOKEN = "can@ry/9"
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
TOKEN_FORMS = (TOKEN, quote(TOKEN, safe=""), LOGIN)


@pytest.fixture
def pipeline(node, private_ca):
    pipeline = Pipeline(node)
    pipeline.network = Network(extra_ca=private_ca.cert.read_text())
    pipeline.secret("git", {"token": f"\ufeff{TOKEN}\r\n"})
    return pipeline


def clone(pipeline, url, revision, private=False, **source):
    """The failure, or None."""
    source = {"repo": url, **source, **({"secretRef": {"name": "git"}} if private else {})}
    pod = pipeline.pod(source=source, revision=revision)
    result = pipeline.run(pod, until="clone")
    exit_code = pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"]
    return result if exit_code else None


def with_submodule(repository, url, sha):
    repository.commit({".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {url}\n'})
    entries = f"{repository.git('ls-tree', 'HEAD')}\n160000 commit {sha}\tlib\n"
    tree = repository.git("mktree", stdin=entries.encode())
    repository.git("update-ref", "HEAD", commit := repository.git("commit-tree", tree, "-mLib"))
    return commit


def test_one_commit_is_fetched_even_if_the_branch_has_moved_on(pipeline, node, git_server):
    repository = git_server.create("web", {"a": "first"})
    wanted = repository.commit({"a": "second", "run.sh": "x"}, executable=["run.sh"])
    repository.commit({"a": "third"})
    assert clone(pipeline, repository.url + "/", wanted) is None
    assert (node.volume("workspace") / "a").read_text() == "second"
    assert (node.volume("workspace") / "run.sh").stat().st_mode & 0o777 == 0o755
    assert (node.volume("workspace") / ".git/shallow").read_text().split() == [wanted]


def test_a_server_that_hands_out_only_branches_still_gives_the_commit(
    pipeline, node, git_server, monkeypatch
):
    old = ("env", "-u", "GIT_PROTOCOL", "git", "http-backend")
    monkeypatch.setattr(gitserver, "BACKEND", old)
    repository = git_server.create("web")
    wanted = repository.commit({"a": "first"})
    repository.commit({"a": "second"})
    assert clone(pipeline, repository.url, wanted) is None
    assert (node.volume("workspace") / "a").read_text() == "first"


def test_a_commit_that_vanished_is_reported_and_no_other_is_checked_out(pipeline, node, git_server):
    repository = git_server.create("web")
    kept, gone = repository.commit({"a": "kept"}), repository.commit({"a": "gone"})
    repository.git("update-ref", "HEAD", kept)
    repository.git("prune", "--expire=now")
    failure = clone(pipeline, repository.url, gone)
    assert failure.remedy.reason == Reason.REVISION_GONE
    assert not (node.volume("workspace") / "a").exists()


def test_a_tag_object_is_not_taken_for_its_commit(pipeline, git_server):
    repository = git_server.create("web", {"a": "1"})
    repository.git("tag", "-a", "-m", "Seven", "r7")
    failure = clone(pipeline, repository.url, repository.git("rev-parse", "r7"))
    assert "is not a commit" in failure.message


def test_a_host_that_is_down_is_tried_until_it_is_back(pipeline, git_server):
    repository = git_server.create("web")
    git_server.refuse()
    failure = clone(pipeline, repository.url, repository.commit({"a": "1"}))
    assert (failure.remedy.attempts, failure.remedy.reason) == (UNTIL_IT_PASSES, "BuildFailed")


def test_a_token_works_over_a_private_ca_and_is_left_nowhere(pipeline, node, private_git_server):
    repository = private_git_server.create("web")
    assert clone(pipeline, repository.url, repository.commit({"a": "1"}), private=True) is None
    shared = [*node.volume("workspace").rglob("*"), *node.volume("trust").iterdir()]
    left = b"".join(file.read_bytes() for file in shared if file.is_file())
    assert not any(form.encode() in left for form in TOKEN_FORMS)
    assert (node.volume("trust") / "bundle.pem").read_text().count("BEGIN CERTIFICATE") > 100


def test_a_username_in_the_secret_is_used(pipeline, tmp_path, private_ca):
    pipeline.secret("git", {"token": "a b$(id)'\"", "username": "deploy+1\n"})
    with GitServer(tmp_path, ca=private_ca, login=("deploy+1", "a b$(id)'\"")) as server:
        repository = server.create("web")
        url = repository.url.replace("//", "//someone@")
        assert clone(pipeline, url, repository.commit({"a": "1"}), private=True) is None


def test_a_forges_own_user_is_used(pipeline, tmp_path, private_ca):
    pod = pipeline.pod(source={"repo": "https://bitbucket.org/a/b", "secretRef": {"name": "git"}})
    variables = {variable["name"]: variable for variable in pod["spec"]["initContainers"][0]["env"]}
    with GitServer(tmp_path, ca=private_ca, login=("x-token-auth", TOKEN)) as server:
        repository = server.create("web")
        variables["KOPTAN_REPO"]["value"] = repository.url
        variables["KOPTAN_REVISION"]["value"] = repository.commit({"a": "1"})
        pipeline.run(pod, until="clone")
    assert pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"] == 0


def test_a_data_center_token_is_a_bearer_token_and_follows_no_redirect(
    pipeline, tmp_path, private_ca
):
    pipeline.secret("git", {"token": '\ufeffBBDC-a+b/"c\r\n'})
    with GitServer(tmp_path, ca=private_ca) as server, Website(private_ca) as site:
        repository = server.create("web")
        sha = repository.commit({"a": "1"})
        site.pages["*"] = lambda path: (302, {"Location": server.url + path}, b"")
        assert clone(pipeline, f"{site.url}/web.git", sha, private=True) and not server.requests
        assert clone(pipeline, repository.url, sha, private=True) is None
    assert {r.headers["authorization"] for r in server.requests} == {'Bearer BBDC-a+b/"c'}


def test_a_refused_token_names_the_field_and_not_the_token(pipeline, node, private_git_server):
    private_git_server.login = ("x-access-token", "another")
    repository = private_git_server.create("web")
    failure = clone(pipeline, repository.url, repository.commit({"a": "1"}), private=True)
    assert "source.secretRef" in failure.message
    assert not any(form in node.logs["clone"] for form in TOKEN_FORMS)


def test_an_unknown_authority_names_the_setting(pipeline, private_git_server):
    pipeline.network = Network()
    repository = private_git_server.create("web")
    failure = clone(pipeline, repository.url, repository.commit({"a": "1"}), private=True)
    assert "SSL_CERT_FILE" in failure.message
    assert not private_git_server.requests


def test_the_token_does_not_follow_a_redirect_to_another_host(
    pipeline, private_git_server, private_ca
):
    sha = private_git_server.create("web").commit({"a": "1"})
    with Website(private_ca) as site:
        site.pages["*"] = lambda path: (302, {"Location": private_git_server.url + path}, b"")
        assert clone(pipeline, f"{site.url}/web.git", sha, private=True)
    assert private_git_server.requests
    assert not any("authorization" in request.headers for request in private_git_server.requests)


def test_submodules_get_the_token_only_on_the_repositorys_own_host(
    pipeline, node, private_git_server, private_ca, tmp_path
):
    library = private_git_server.create("lib")
    pinned = library.commit({"code": "pinned"})
    library.commit({"code": "newer"})
    repository = private_git_server.create("web")
    sha = with_submodule(repository, "../lib.git", pinned)
    assert clone(pipeline, repository.url, sha, private=True, submodules=True) is None
    assert (node.volume("workspace") / "lib/code").read_text() == "pinned"

    with GitServer(tmp_path / "other", ca=private_ca, login=("x-access-token", TOKEN)) as other:
        library, repository = other.create("lib"), private_git_server.create("shop")
        sha = with_submodule(repository, library.url, library.commit({"code": "1"}))
        failure = clone(pipeline, repository.url, sha, private=True, submodules=True)
    assert "a submodule could not be fetched" in failure.message
    assert other.requests
    assert not any("authorization" in request.headers for request in other.requests)


def test_lfs_files_are_fetched_or_the_build_says_why_not(pipeline, node, git_server):
    content = b"a large picture"
    entry = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n"
    with Website() as site:
        batch = {"objects": [entry | {"actions": {"download": {"href": f"{site.url}/file"}}}]}
        kind = {"Content-Type": "application/vnd.git-lfs+json"}
        site.pages = {"/file": content, "/objects/batch": (200, kind, json.dumps(batch).encode())}
        repository = git_server.create("web")
        files = {".gitattributes": "*.png filter=lfs\n", ".lfsconfig": f"[lfs]\nurl={site.url}\n"}
        sha = repository.commit(files | {"logo.png": pointer.format(**entry)})
        assert clone(pipeline, repository.url, sha) is None
    assert (node.volume("workspace") / "logo.png").read_bytes() == content

    others = {f"opt/{name}": Link(f"/usr/bin/{name}") for name in ("git", "cat", "mktemp", "head")}
    node.images[standins.CLONE] = standins.git().extend(Files(others), env={"PATH": "/opt"})
    assert "--clone-image" in clone(pipeline, repository.url, sha).message


def test_ssh_needs_the_key_and_a_known_host(pipeline, node, git_server, tmp_path):
    repository = git_server.create("web")
    sha = repository.commit({"a": "over ssh"})
    with SshServer(tmp_path / "ssh") as server:
        as_pasted = server.key.strip().replace("\n", "\r\n")
        pipeline.secret("git", {"ssh-privatekey": as_pasted, "known_hosts": server.known_hosts})
        assert clone(pipeline, server.url(repository), sha, private=True) is None
        assert (node.volume("workspace") / "a").read_text() == "over ssh"

        stranger = f"[127.0.0.1]:{server.port} {key_pair()[1]}"
        pipeline.secret("git", {"ssh-privatekey": server.key, "known_hosts": stranger})
        failure = clone(pipeline, server.url(repository), sha, private=True)
    assert "add the host's key to known_hosts" in failure.message


@pytest.mark.parametrize(
    ("no_proxy", "proxied"), [("", True), ("fd00::/8,.svc,127.0.0.0/8", False)]
)
def test_an_upper_case_proxy_is_used_unless_a_range_exempts_the_host(
    pipeline, git_server, proxy, no_proxy, proxied
):
    pipeline.network = Network.from_environ({"HTTP_PROXY": proxy.url, "NO_PROXY": no_proxy})
    repository = git_server.create("web")
    assert clone(pipeline, repository.url, repository.commit({"a": "1"})) is None
    assert proxy.saw(git_server.host) == proxied
