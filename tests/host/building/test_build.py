"""The build step: real buildah, with only the Pod's capabilities, against real registries."""

import json
import shutil
import uuid

import pytest

from koptan.api.artifact import Artifact, ImageFacts
from koptan.api.ci import Pushed
from koptan.build.diagnosis import ONCE, UNTIL_IT_PASSES, Remedy
from koptan.network import Network
from koptan.sandbox import standins
from koptan.sandbox.process import free_port
from tests.support.building.images import RemoteImage
from tests.support.servers.website import Website

PLAIN = "FROM busybox:1.37\nCOPY a /a\n"
DOCKER_FEATURES = """\
ARG V=1.37
FROM library/busybox:${V} AS first
ARG GREETING
SHELL ["/bin/sh", "-xc"]
RUN --mount=type=secret,id=index --mount=type=cache,target=/cache \\
    --mount=type=bind,target=/src \\
    sha256sum /run/secrets/index > /sum && test -f /src/kept && printf %s "$GREETING" > /greeting
RUN <<END
echo heredoc > /heredoc && chown 1000:1000 /heredoc
END
COPY . /copied
HEALTHCHECK CMD true
FROM first AS second
RUN false
"""


def pushed(pipeline, registry, result, repo="web"):
    assert isinstance(result, Pushed), pipeline.node.logs
    return RemoteImage(registry, repo, result.digest)


def test_a_dockerfile_builds_as_under_docker(pipeline, registry, commit):
    greeting = "$(KOPTAN_IMAGE) $$ `id` \"two\nlines\" '--flag' ,*"
    pipeline.secret("index", {"url": "hunter2-canary"})
    options = {
        "args": {"GREETING": greeting},
        "secrets": [{"id": "index", "secretRef": {"name": "index", "key": "url"}}],
        "target": "first",
    }
    where = commit({"a b/kept": "", "a b/ignored": "", "outside": ""})
    pod = pipeline.pod(DOCKER_FEATURES, "ignored", contextDir="./a b/", build=options, **where)
    image = pushed(pipeline, registry, pipeline.run(pod))
    assert image.digest == RemoteImage(registry, "web", where["revision"][:12]).digest
    assert image.config["config"]["Healthcheck"]["Test"] == ["CMD-SHELL", "true"]
    assert image.config["config"]["Shell"] == ["/bin/sh", "-xc"]
    files = image.files()
    assert (files["greeting"], files["heredoc"]) == (greeting.encode(), b"heredoc\n")
    assert [name for name in files if name.startswith("copied/")] == ["copied/kept"]
    assert len(files["sum"].split()[0]) == 64
    assert "hunter2-canary" not in json.dumps(pod) + json.dumps(image.config) + repr(files)


def test_the_image_is_described_and_carries_its_commit_and_commands(pipeline, registry, commit):
    dockerfile = (
        "FROM busybox:1.37\nRUN echo app:x:1234:5::/: >> /etc/passwd\n"
        "EXPOSE 5000 53/udp 80\nUSER app:5\n"
    )
    about = {"subject": '🚀 "ship" $HOME ${A:-b} $(id) \\ it, a=b', "author": "Zoë O'Neil"}
    commands = {"web": "gunicorn -b :$PORT 'app:make(\"é\")' \\", "worker": "rq  worker\t#1"}
    where = commit({"a": "1"}) | {"commit": about, "commands": commands}
    result = pipeline.run(pipeline.pod(dockerfile, **where))
    assert result.facts == ImageFacts(user="1234", ports=[80, 5000], architecture="amd64")
    config = pushed(pipeline, registry, result).config
    assert config["config"]["Labels"].items() >= pipeline.build(**where).labels.items()
    assert Artifact.from_config("web", "", config).commands == commands

    bare = pipeline.run(pipeline.pod("FROM scratch\nCOPY a /a\n", **where))
    assert bare.facts == ImageFacts(architecture="amd64", has_shell=False)


def test_a_commit_that_does_not_compile_is_tried_once_and_its_log_is_quoted(pipeline, commit):
    dockerfile = "FROM busybox:1.37\nCOPY a .\nRUN echo 'x509: in a test' && cat a && exit 3\n"
    failure = pipeline.run(pipeline.pod(dockerfile, **commit({"a": "main.go:7: undefined: x\n"})))
    assert failure.remedy == Remedy(ONCE)
    assert failure.message.startswith('step "build-push" failed with exit code 1')
    assert "main.go:7: undefined: x" in failure.message


def test_a_context_that_links_out_of_the_repository_is_refused(pipeline, node, commit):
    link = {"image": standins.BUSYBOX, "command": ["ln", "-s", "/koptan", "/workspace/app"]}
    steps = [{"name": "link", "workingDir": "/", **link}]
    pod = pipeline.pod(PLAIN, contextDir="app", extraSteps=steps, **commit({"a": "1"}))
    assert "not a folder inside the repository" in pipeline.run(pod).message


def test_a_node_without_overlay_builds_on_vfs(pipeline, node, registry, commit):
    result = pipeline.run(pipeline.pod(PLAIN, **commit({"a": "vfs"})), overlay_storage=True)
    assert pushed(pipeline, registry, result).files()["a"] == b"vfs"
    assert "using the slower vfs" in node.logs["build-push"]


@pytest.mark.parametrize("listed", ["", "127.0.0.1", "127.0.0.1:1"])
def test_a_plain_http_registry_that_is_not_listed_exactly_names_the_setting(
    pipeline, commit, listed
):
    pipeline.settings["insecure_registries"] = listed
    failure = pipeline.run(pipeline.pod("FROM scratch\nCOPY a /a\n", **commit({"a": "1"})))
    assert "insecureRegistries" in failure.message
    assert failure.remedy.attempts == ONCE


def test_a_registry_that_is_down_is_tried_until_it_is_back(pipeline, commit):
    image = {"registry": f"127.0.0.1:{free_port()}"}
    pod = pipeline.pod(PLAIN, image=image, build={"cache": False}, **commit({"a": "1"}))
    assert pipeline.run(pod).remedy.attempts == UNTIL_IT_PASSES


def test_a_private_registry_needs_its_authority_and_a_login_in_any_spelling(
    pipeline, private_registry, private_ca, commit
):
    host, (user, password) = private_registry.host, private_registry.login
    standins.busybox().push(private_registry, "base:1")
    where = commit({"a": "private"}) | {"image": {"registry": host, "credentialsSecret": "login"}}

    def build(name):
        auths = {name: {"username": user, "password": password}}
        pipeline.secret("login", {".dockerconfigjson": json.dumps({"auths": auths})})
        return pipeline.run(pipeline.pod(f"FROM {host}/base:1\nCOPY a /a\n", **where))

    assert "SSL_CERT_FILE" in build(host).message
    pipeline.network = Network(extra_ca=private_ca.cert.read_text())
    assert build(f"{host}0").remedy.reason == "RegistryCredentials"
    image = pushed(pipeline, private_registry, build(f"https://{host}/v2/"))
    assert image.files()["a"] == b"private"


def test_an_untrusted_certificate_passes_for_a_listed_host(pipeline, private_registry, commit):
    pipeline.settings["insecure_registries"] = f" https://{private_registry.host}/ "
    pipeline.secret("login", {".dockerconfigjson": private_registry.docker_config()})
    image = {"registry": private_registry.host, "credentialsSecret": "login"}
    pod = pipeline.pod("FROM scratch\nCOPY a /a\n", image=image, **commit({"a": "1"}))
    assert pushed(pipeline, private_registry, pipeline.run(pod)).files() == {"a": b"1"}


def test_the_proxy_reaches_buildah_and_run_steps_and_is_not_left_in_the_image(
    pipeline, private_registry, commit, proxy
):
    # Go sends no loopback address to a proxy, and does not know this spelling for one.
    host = f"127.1:{private_registry.port}"
    pipeline.settings["insecure_registries"] += f",{host}"
    config = private_registry.docker_config().replace(private_registry.host, host)
    pipeline.secret("login", {".dockerconfigjson": config})
    pipeline.network = Network.from_environ({"HTTP_PROXY": proxy.url, "https_proxy": proxy.url})
    where = commit({"a": "1"}) | {"image": {"registry": host, "credentialsSecret": "login"}}
    with Website() as site:
        site.pages["/file"] = b"downloaded"
        pod = pipeline.pod(f"FROM busybox:1.37\nRUN wget -O /file {site.url}/file\n", **where)
        image = pushed(pipeline, private_registry, pipeline.run(pod))
    assert proxy.saw(f"{site.host}/file")
    assert proxy.saw(f"CONNECT {host}")
    assert image.files()["file"] == b"downloaded"
    assert proxy.url not in json.dumps(image.config)


def test_run_steps_trust_the_authority_and_the_image_keeps_its_own_trust(
    pipeline, registry, private_git_server, private_ca, commit
):
    standins.publish(registry, standins.CLONE)
    private_git_server.login = None
    url = private_git_server.create("lib", {"a": "1"}).url
    pipeline.network = Network(extra_ca=private_ca.cert.read_text())
    dockerfile = f"""\
from {standins.CLONE} \\
  as fetch
RUN cp /etc/ssl/certs/ca-certificates.crt /new && mv /new /etc/ssl/certs/ca-certificates.crt
USER 1000
RUN git ls-remote {url} > /tmp/refs
FROM busybox:1.37
ENV PIP_CERT=/own.pem
COPY --from=fetch /tmp/refs /refs
RUN <<END
cat > /script.py <<X
from os import path
X
echo $PIP_CERT > /seen && test -s $NODE_EXTRA_CA_CERTS
END
"""
    pod = pipeline.pod(dockerfile, build={"cache": False}, **commit({"a": "1"}))
    image = pushed(pipeline, registry, pipeline.run(pod))
    files = image.files()
    assert b"refs/heads/main" in files["refs"]
    assert (files["script.py"], files["seen"]) == (b"from os import path\n", b"/own.pem\n")
    assert [v for v in image.config["config"]["Env"] if "PATH=" not in v] == ["PIP_CERT=/own.pem"]
    assert not [name for name in image.names() if "koptan" in name]


def test_an_owner_that_the_image_lacks_is_root_as_under_buildkit(pipeline, registry, commit):
    dockerfile = """\
FROM busybox:1.37 AS unused
COPY --chown=web a /a
FROM busybox:1.37
ARG OWNER
COPY --chown=5:6 a /numbers
# COPY --chown=web:web
COPY \\
  --chown=web:web a /unknown
RUN echo web:x:7:8::/: >> /etc/passwd && echo staff:x:9: >> /etc/group
COPY --chown=web:web a /no-group
ADD --chown=$OWNER a /no-user
COPY --chown=web:staff a /known
RUN stat -c %u:%g /numbers /unknown /no-group /no-user /known > /owners
"""
    pod = pipeline.pod(dockerfile, build={"args": {"OWNER": "who:staff"}}, **commit({"a": ""}))
    owners = pushed(pipeline, registry, pipeline.run(pod)).file("owners")
    assert owners.split() == [b"5:6", b"0:0", b"7:8", b"0:9", b"7:9"]


class TestCache:
    DOCKERFILE = "FROM busybox:1.37\nRUN head -c 16 /dev/urandom > /installed\nCOPY a /a\n"

    @pytest.fixture
    def installed(self, pipeline, registry, commit):
        """Builds a new commit. The answer changes whenever the RUN step really ran."""

        def build(dockerfile=self.DOCKERFILE, uncached=False, **options):
            where = commit({"a": (source := uuid.uuid4().hex)})
            pod = pipeline.pod(dockerfile, uncached=uncached, build=options, **where)
            files = pushed(pipeline, registry, pipeline.run(pod)).files()
            assert files["a"] == source.encode()
            return files["installed"]

        return build

    def test_layers_last_until_a_rebuild(self, pipeline, installed):
        first = installed()
        assert installed() == first, pipeline.node.logs
        assert installed(cache=False) != first
        assert (fresh := installed(uncached=True)) != first
        assert installed() == fresh

    def test_nothing_that_another_wrote_into_the_cache_is_used(self, pipeline, registry, installed):
        """A preview has its parent's login. This one builds the same steps into the same place."""
        ours, recorded = installed(), pipeline.images
        pipeline.images = []
        assert (theirs := installed()) != ours
        tags = registry.storage / "docker/registry/v2/repositories"
        tags /= f"web-cache_{pipeline.key.namespace}/_manifests/tags"
        assert [link.read_text() for link in tags.glob("*/current/link")] == [
            pipeline.images[0].layer_cache
        ]
        pipeline.images = recorded
        assert installed() == ours
        pipeline.images = []
        assert installed() not in (ours, theirs)

    def test_a_cache_that_the_registry_has_lost_fails_no_build(self, pipeline, registry, installed):
        first = installed()
        repositories = registry.storage / "docker/registry/v2/repositories"
        shutil.rmtree(repositories / f"web-cache_{pipeline.key.namespace}")
        assert (second := installed()) != first
        assert installed() == second

    def test_a_step_after_the_source_is_not_saved(self, node, installed):
        dockerfile = f"{self.DOCKERFILE}USER 1000\nCOPY . /app\nRUN cat /app/a\n"
        first = installed(dockerfile)
        assert "Saving the layer cache" in node.logs["build-push"]
        assert installed(dockerfile) == first
        assert "Saving the layer cache" not in node.logs["build-push"]

    def test_a_registry_that_refuses_the_cache_does_not_fail_the_build(
        self, pipeline, node, registry, installed
    ):
        repositories = registry.storage / "docker/registry/v2/repositories"
        (repositories / f"web-cache_{pipeline.key.namespace}").write_text("in the way")
        installed()
        assert "the cache is not saved" in node.logs["build-push"]

    def test_a_volume_keeps_layers_through_a_broken_commit_and_a_killed_build(
        self, pipeline, node, commit, installed
    ):
        options = {"cache": False, "cacheVolume": {}}
        first = installed(**options)
        assert list(node.claim("cache").rglob("blob-info-cache*"))  # spares packing old layers
        broken = pipeline.pod(self.DOCKERFILE + "RUN false\n", build=options, **commit({"a": ""}))
        assert pipeline.run(broken).remedy.attempts == ONCE
        assert (node.claim("cache") / "storage/busy").exists()  # as after a kill
        assert installed(**options) == first

    @pytest.mark.parametrize(
        "victims", ["overlay-layers/layers.json", "overlay/*/diff/usr/bin/busybox"]
    )
    def test_a_damaged_volume_is_emptied_and_fails_no_build(self, node, installed, victims):
        options = {"cache": False, "cacheVolume": {}}
        installed(**options)
        for file in (damaged := list((node.claim("cache") / "storage/overlay").glob(victims))):
            file.write_text("damaged")
        assert damaged
        installed(self.DOCKERFILE + "RUN true\n", **options)
        assert not list(node.claim("cache").iterdir())

    def test_what_an_image_says_of_itself_follows_the_dockerfile_and_a_named_user(
        self, pipeline, commit
    ):
        def facts(user, number):
            dockerfile = f"FROM busybox:1.37\nCOPY passwd /etc/\nUSER {user}\nEXPOSE 81\n"
            spec = commit({"passwd": f"app:x:{number}:0::/:"})
            return pipeline.run(pipeline.pod(dockerfile, build={"cacheVolume": {}}, **spec)).facts

        assert facts("5", 1) == facts("5", 2) != facts("6", 3)
        assert [facts("app", number).user for number in (7, 8)] == ["7", "8"]

    def test_a_shell_that_a_commit_copies_in_is_noticed(self, pipeline, commit):
        def has_shell(files):
            dockerfile = "FROM scratch\nCOPY root /\n"
            pod = pipeline.pod(dockerfile, build={"cacheVolume": {}}, **commit(files))
            return pipeline.run(pod).facts.has_shell

        assert not has_shell({"root/app": ""})
        assert has_shell({"root/bin/sh": ""})

    def test_a_volume_is_pruned_to_fit(self, node, installed):
        options = {"cache": False, "cacheVolume": {"size": "20Mi"}}
        dockerfile = self.DOCKERFILE + "RUN head -c 5000000 /dev/urandom > /big && chown 7 /big\n"
        first = installed(dockerfile, **options)
        for _ in range(3):
            assert installed(dockerfile, **options) == first
        assert len(list(node.claim("cache").glob("storage/overlay/overlay/*/diff/big"))) < 3
