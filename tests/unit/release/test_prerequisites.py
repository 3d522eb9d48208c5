"""What a CD's reconcile asks the API server for."""

from types import SimpleNamespace

from koptan.controllers.cd.prerequisites import Prerequisites
from koptan.engine.controller import Resource
from koptan.kube.secrets import Secret
from tests.support.releases import CD, Story, spec


async def test_a_reconcile_reads_the_generated_secret_once():
    reads = []

    async def read(_, name):
        reads.append(name)
        return Secret(name, "Opaque", {"KEY": b"canary"})

    story = Story(generatedSecrets=["KEY"]).roll_out()
    cd, release = Resource(CD, spec(**story.fields), story.status), story.seen.releases[1]
    prerequisites = Prerequisites(SimpleNamespace(store=None, secrets=SimpleNamespace(read=read)))
    await prerequisites.check_data(cd, release)
    assert await prerequisites.has_generated(cd, release)
    assert await prerequisites.made_secrets(cd) == ["canary"]
    assert len(reads) == 1
