import json
import time

import pytest

from koptan.api.base import timestamp
from koptan.api.ci import Pushed
from koptan.build.diagnosis import Diagnosis
from koptan.build.image_stage.checks import check_task
from koptan.build.image_stage.outcome import explained, outcome, parts_of
from koptan.build.image_stage.publish import publish_task
from koptan.build.image_stage.secrets import require_separation, secrets_of_app
from koptan.build.image_stage.task import BuiltBy
from koptan.build.logins import docker_config
from koptan.build.progress import Running
from koptan.database_engines import ENGINES
from koptan.errors import Problem
from koptan.kube.kinds import Key
from koptan.kube.names import UNCHECKED
from koptan.kube.pods import Pod
from koptan.network import Network
from koptan.registry.names import ImageName
from tests.support.building.pipeline import Pipeline
from tests.support.played import builds

PUSHED = Pushed(digest="sha256:" + "1" * 64)
SIGNED = {"sbom": True, "signing": {"keySecret": "cosign"}}


def check(custom=(), **spec):
    return {
        "type": "custom",
        "stage": "image",
        "custom": {"command": ["t"], **dict(custom)},
        **spec,
    }


def staged(plugins=(), network=None, settings=(), **spec):
    """The pipeline, and the task of each part."""
    pipeline = Pipeline(**dict(settings))
    pipeline.plugins, pipeline.network = dict(plugins), network or Network()
    pipeline.build_pod = pipeline.pod(**spec)
    image, stage, tasks = BuiltBy(pipeline.job, "b", PUSHED.digest), pipeline.stage, {}
    *checks, last = parts_of(stage, Key("team", "b"))
    for part in checks:
        tasks[part] = check_task(image, part.pod, part.check, stage.checks[part.check])
    return pipeline, tasks | {last: publish_task(image, last.pod, stage, {})}


def containers(task):
    return {
        c["name"]: c for c in task.pod["spec"]["initContainers"] + task.pod["spec"]["containers"]
    }


def passes(pod):
    return builds.succeeded(pod, step=pod["spec"]["containers"][0]["name"])


def fails(pod):
    return builds.failed(pod, "why", pod["spec"]["containers"][0]["name"])


def runs(pod):
    return builds.running(pod, pod["spec"]["containers"][0]["name"])


def is_evicted(pod):
    return fails(pod) | {"reason": "Evicted"}


def is_late(pod):
    return fails(pod) | {"reason": "DeadlineExceeded"}


@pytest.mark.parametrize(
    ("policy", "ends", "state", "part", "phases"),
    [
        ("Fail", [None], Running, "b-check-1", []),
        ("Fail", [runs], Running, "b-check-1", ["Running"]),
        ("Fail", [fails, None], Diagnosis, "b-check-1", ["Failed"]),
        ("Fail", [passes, None], Running, "b-publish", ["Succeeded"]),
        ("Fail", [passes, runs], Running, "b-publish", ["Succeeded"]),
        ("Fail", [passes, fails], Diagnosis, "b-publish", ["Succeeded"]),
        ("Fail", [passes, passes], Pushed, "b-publish", ["Succeeded"]),
        ("Ignore", [fails, passes], Pushed, "b-publish", ["Failed"]),
        ("Ignore", [passes, fails], Diagnosis, "b-publish", ["Succeeded"]),
        ("Ignore", [is_evicted, None], Diagnosis, "b-check-1", ["Failed"]),
        ("Ignore", [is_late, None], Diagnosis, "b-check-1", ["Failed"]),
    ],
)
def test_an_image_counts_only_when_every_part_has_passed(policy, ends, state, part, phases):
    pipeline, tasks = staged({"tests": check(failurePolicy=policy)})
    pods = {}
    for (key, task), end in zip(tasks.items(), ends, strict=False):
        task.pod["metadata"] |= {"creationTimestamp": timestamp()}
        pods[key] = end and Pod.parse(task.pod | {"status": end(task.pod)})
    found = outcome(pipeline.stage, pods, PUSHED, 1800, time.time())
    assert (type(found.state), found.part.pod.name) == (state, part)
    assert [result.phase for result in found.results] == phases


@pytest.mark.parametrize(
    ("step", "log", "reason", "cure"),
    [
        ("sign", "reading key: invalid pem block", "Error", "cosign generate-key-pair"),
        ("sign", "UNAUTHORIZED: authentication required", "Error", "image.credentialsSecret"),
        ("tag-image", "x509: unknown authority", "Error", "SSL_CERT_FILE"),
        ("sign-sbom", "TAG_INVALID: the tag is immutable", "Error", "exempt the tags sha256-*"),
        ("tag-image", "TAG_INVALID: the tag is immutable", "Error", "push a new commit"),
        ("sbom", "", "OOMKilled", "raise build.resources.limits.memory"),
    ],
)
def test_a_failure_to_publish_names_its_cure(step, log, reason, cure):
    pipeline, tasks = staged(image=SIGNED)
    ((part, task),) = tasks.items()
    pod = Pod.parse(task.pod | {"status": builds.failed(task.pod, log, step, reason=reason)})
    assert cure in explained(outcome(pipeline.stage, {part: pod}, PUSHED, 1800, 0).state).message


def test_every_pod_of_a_build_stays_on_one_processor_and_is_kept_from_autoscalers():
    pipeline, _ = staged(
        {"t": check()}, settings={"build_node_selector": "a=b"}, architecture="s390x"
    )
    image = BuiltBy(pipeline.job, "b", PUSHED.digest, architecture="s390x")
    task = check_task(image, Key("team", "c"), "t", pipeline.stage.checks["t"])
    for pod in (pipeline.build_pod, task.pod):
        assert pod["spec"]["nodeSelector"] == {"a": "b", "kubernetes.io/arch": "s390x"}
        assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    assert pipeline.job.settings.build_node_selector == {"a": "b"}


def test_a_service_that_asks_for_nothing_has_no_stage():
    pipeline, _ = staged({"lint": {"type": "custom", "custom": {"image": "busybox"}}})
    assert not pipeline.stage and UNCHECKED not in pipeline.build_pod["metadata"]["annotations"]
    assert "-unchecked" not in json.dumps(pipeline.build_pod)


def test_only_cosign_gets_the_key_and_only_koptans_tools_get_the_login():
    plugins = {"tests": check(databases=[{"engine": "valkey"}]), "scan": check({"image": "grype"})}
    pipeline, tasks = staged(plugins, Network(extra_ca="CA"), image=SIGNED)
    every = {name: c for task in tasks.values() for name, c in containers(task).items()}

    def having(volume):
        return {
            name for name, c in every.items() if volume in [m["name"] for m in c["volumeMounts"]]
        }

    signers = {"sign", "sign-provenance", "sign-sbom"}
    assert having("key") == signers == {n for n, c in every.items() if "COSIGN_PASSWORD" in str(c)}
    assert having("files") == signers | {"fetch-image", "sbom", "attach-sbom", "tag-image"}
    assert list(every)[-1] == "tag-image"
    assert not any(task.pod["spec"]["automountServiceAccountToken"] for task in tasks.values())
    assert [step["name"] for step in pipeline.build_pod["spec"]["initContainers"]] == ["clone"]


def test_a_checks_own_variable_wins_and_a_database_takes_its_version():
    databases = [{"engine": "postgres", "version": 16, "variable": "DB"}, {"engine": "valkey"}]
    _, tasks = staged(
        {"t": check({"env": [{"name": "REDIS_URL", "value": "x"}]}, databases=databases)}
    )
    found = containers(next(iter(tasks.values())))
    addresses = [(v["name"], v["value"]) for v in found["plugin-t"]["env"][-2:]]
    assert addresses == [("DB", ENGINES["postgres"].throwaway.url), ("REDIS_URL", "x")]
    assert found["postgres"]["image"] == "docker.io/library/postgres:16-trixie"


@pytest.mark.parametrize(
    ("image", "key"), [({}, Key("admin", "all")), (SIGNED, Key("team", "cosign"))]
)
def test_the_pod_that_signs_runs_beside_its_key(image, key):
    pipeline, tasks = staged(settings={"signing_key_secret": "admin/all"}, image=image)
    assert (pipeline.stage.key, [part.pod.namespace for part in tasks]) == (key, [key.namespace])


def test_a_name_that_cosign_cannot_read_is_refused_before_the_build():
    with pytest.raises(Problem, match=r"set image\.repo"):
        staged(image=SIGNED | {"registry": "r.test", "repo": "a"})


FROM_SECRET = {"envFrom": [{"secretRef": {"name": "cosign"}}]}


@pytest.mark.parametrize(
    ("plugins", "build", "app"),
    [
        ({"t": check(FROM_SECRET)}, {}, {}),
        ({"t": {"type": "custom", "custom": {"image": "busybox", **FROM_SECRET}}}, {}, {}),
        ({}, {"secrets": [{"id": "k", "secretRef": {"name": "cosign", "key": "cosign.key"}}]}, {}),
        ({}, {}, FROM_SECRET),
        ({}, {}, {"volumes": [{"secret": "cosign"}]}),
    ],
)
def test_the_key_is_refused_wherever_the_repositorys_code_could_read_it(plugins, build, app):
    pipeline = Pipeline()
    pipeline.secret("cosign", {"cosign.key": "key"})
    pipeline.plugins = plugins
    pipeline.pod(image=SIGNED, build=build)
    with pytest.raises(Problem, match="holds the signing key"):
        steps = pipeline.parts.checks
        require_separation(pipeline.job.build, steps, pipeline.stage, secrets_of_app(app, []))


@pytest.mark.parametrize(
    ("image", "auths"),
    [
        ("team/web", {"https://index.docker.io/v1/": {"auth": "hub"}}),
        ("r.test/team/web", {"r.test": {"auth": "team"}}),
        ("r.test/teams", {"r.test": {"auth": "host"}}),
        ("other.test/web", {}),
    ],
)
def test_a_tool_gets_only_the_login_of_its_image(image, auths):
    scopes = {"docker.io": "hub", "r.test": "host", "r.test/team": "team"}
    logins = {scope: {"auth": auth} for scope, auth in scopes.items()}
    assert docker_config(ImageName.parse(image), logins) == {"auths": auths}
