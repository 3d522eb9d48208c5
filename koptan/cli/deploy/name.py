"""Which Service `koptan deploy` means when it is given no --name."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from koptan.cli.deploy.options import Options
from koptan.cli.deploy.source import GivenRepository
from koptan.cli.options import Cluster
from koptan.client.editing.specs import stored_at
from koptan.client.first_deploy import folders
from koptan.client.first_deploy.remotes import app_name_of_image
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.brief_lists import list_briefly
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason


def default_name(options: Options, origin: GivenRepository) -> str:
    if origin.remote:
        return origin.remote.app_name
    if origin.problem:
        raise origin.problem
    return app_name_of_image(options["from_image"])


async def name_in(cluster: Cluster, options: Options, origin: GivenRepository) -> str:
    """The Service that deploys this folder already, whatever its name, or else a new one."""
    if options["name"]:
        return str(options["name"])
    name = default_name(options, origin)
    if origin.remote is None:
        return name
    listed = await list_briefly(cluster.client, kinds.SERVICE, cluster.namespace)
    services = folders.of_repository(listed, origin.remote)
    if same_app := _of_this_app(services, options, origin):
        return _one_of(same_app, name, origin.revision)
    if origin.app_folder and name in _names(services):
        # Another app of a monorepo has the repository's name.
        path = f"{name}-{posixpath.basename(origin.app_folder)}"
        return replace(origin.remote, path=path).app_name
    return name


def _of_this_app(services: Sequence[Obj], options: Options, origin: GivenRepository) -> list[Obj]:
    if dockerfile := options["dockerfile"]:
        services = [s for s in services if stored_at(s, "spec.build.dockerfilePath") == dockerfile]
    if options["context_dir"] is None:
        return folders.around(services, origin.checkout.folder if origin.checkout else "")
    folder = folders.folder_path(options["context_dir"])
    return [service for service in services if folders.folder_of(service) == folder]


def _one_of(services: Sequence[Obj], usual_name: str, revision: str) -> str:
    """Staging must not move to production's branch just because it is the only Service yet."""
    fitting = _names(folders.following(services, revision) if revision else services)
    if len(fitting) == 1:
        return fitting[0]
    if usual_name in (fitting or _names(services)):
        return usual_name
    raise Problem(
        Reason.INVALID_INPUT,
        f"this app is deployed already, as {' and '.join(_names(services))}; give --name with the"
        " Service to change, or with a new name for another copy that has its own data",
    )


def _names(services: Sequence[Obj]) -> list[str]:
    return [key_of(service).name for service in services]
