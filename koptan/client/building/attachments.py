"""Reads an image's SBOM and checks its signature, from the user's machine."""

import asyncio
import hashlib
import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from koptan.addresses import parse_address
from koptan.build.logins import CONFIG_KEY, docker_config, read_logins
from koptan.client.failures import FAILURES
from koptan.client.own_network import own_network
from koptan.client.text import printable
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Obj, key_of
from koptan.kube.secrets import Secret, Secrets
from koptan.reasons import Reason
from koptan.registry.client import Logins, Registries, RegistryProblem, entry_for
from koptan.registry.credential_store import stored_logins
from koptan.registry.names import ImageName

MAX_SBOM_BYTES = 256 * 1024 * 1024
VERIFY_SECONDS = 120


async def serving_image(client: Client, service: Obj) -> tuple[ImageName, Logins]:
    """The image by digest, and the Service's logins if the user may read them, or else Docker's."""
    key = key_of(service)
    serving = service.get("status", {}).get("serving") or {}
    if not serving.get("digest"):
        raise Problem(Reason.NO_RELEASE, f"{key.name} serves no release yet; see `koptan status`")
    name = ImageName.parse(f"{serving['image'].partition('@')[0]}@{serving['digest']}")
    if secret := service["spec"].get("image", {}).get("credentialsSecret"):
        with suppress(*FAILURES):
            found = await Secrets(client).read(key.namespace, secret)
            return name, read_logins(found, [name.host]).entries
    return name, _docker_logins(name)


def _docker_config_file() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")


def _docker_logins(name: ImageName) -> Logins:
    with suppress(OSError, Problem):
        file = Secret("config.json", "", {CONFIG_KEY: _docker_config_file().read_bytes()})
        return read_logins(file, [name.host]).entries
    return {}


def _is_local(name: ImageName) -> bool:
    """As for Docker, a registry on this machine needs no certificate."""
    host = name.host.rpartition(":")[0] or name.host
    address = parse_address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


async def read_sbom(name: ImageName, logins: Logins, insecure: bool = False) -> bytes:
    """The SPDX document that cosign attached to the image."""
    registries = Registries(own_network(), [name.host] if insecure or _is_local(name) else [])
    if not entry_for(name, logins):
        logins = await asyncio.to_thread(stored_logins, _docker_config_file(), name.host)
    repository = registries.repository(name, logins)
    try:
        manifest = await repository.manifest(f"{name.digest.replace(':', '-')}.sbom")
        digest = manifest.content["layers"][0]["digest"]
    except RegistryProblem as problem:
        if problem.status == 0:
            cause = problem.message.partition(";")[0]
            cure = "check HTTPS_PROXY and SSL_CERT_FILE, or give --insecure-registry"
            raise Problem(problem.reason, f"{cause}; {cure}") from None
        if problem.status != 404:
            raise
        cure = "set image.sbom: true on the Service that builds it"
        raise Problem(
            Reason.NO_SBOM, f"{name.repository}@{name.digest} has no SBOM; {cure}"
        ) from None
    except (LookupError, TypeError):
        raise Problem(Reason.NO_SBOM, f"what {name.repository} holds as an SBOM is none") from None
    document = bytearray()
    async with repository.stream("GET", f"blobs/{digest}") as response:
        async for chunk in response.aiter_bytes():
            document += chunk
            if len(document) > MAX_SBOM_BYTES:
                raise Problem(
                    Reason.NO_SBOM, "the SBOM has over 256 MiB; use `cosign download sbom`"
                )
    if f"sha256:{hashlib.sha256(document).hexdigest()}" != digest:
        raise Problem(Reason.NO_SBOM, f"{name.host} sent a damaged SBOM; try again")
    return bytes(document)


async def require_signature(
    name: ImageName, logins: Logins, public_key: Path, insecure: bool = False
) -> None:
    """Raise unless cosign finds that this key has signed this very digest."""
    program = shutil.which("cosign")
    if program is None:
        raise Problem(
            Reason.NO_COSIGN, "checking a signature needs cosign 3 on the PATH; install it"
        )
    reference = f"{name.repository}@{name.digest}"
    # Koptan writes to no transparency log, so there is no entry to ask for.
    command = [program, "verify", f"--key={public_key.resolve()}", "--insecure-ignore-tlog"]
    if insecure or _is_local(name):
        command += ["--allow-insecure-registry", "--allow-http-registry"]
    with tempfile.TemporaryDirectory() as folder:
        env = dict(os.environ)
        # With no login of ours, cosign uses the user's own, and their credential helpers.
        if (config := docker_config(name, logins))["auths"]:
            Path(folder, "config.json").write_text(json.dumps(config))
            env["DOCKER_CONFIG"] = folder
        code, errors = await _run([*command, "--", reference], env)
    if code:
        lines = [line for line in errors.splitlines() if line.startswith("Error: ")] or [errors]
        raise Problem(
            Reason.NOT_SIGNED,
            f"cosign finds no signature of {public_key.name} on {reference}"
            f" ({printable(lines[0].removeprefix('Error: '))[:500]});"
            " set image.signing on the Service that builds it, or give that Service's key",
        )


async def _run(command: list[str], env: dict[str, str]) -> tuple[int | None, str]:
    nothing, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, env=env, stdin=nothing, stdout=nothing, stderr=pipe
    )
    try:
        _, errors = await asyncio.wait_for(process.communicate(), VERIFY_SECONDS)
    except TimeoutError:
        process.kill()
        await process.wait()
        raise Problem(Reason.NOT_SIGNED, "cosign got no answer from the registry in time") from None
    return process.returncode, errors.decode(errors="replace")
