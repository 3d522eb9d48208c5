"""What a Project that is a preview reads of its parent, and how it keeps to its own data."""

from koptan.api.project import PreviewOf, ProjectSpec
from koptan.controllers.previews import kept, surroundings
from koptan.controllers.project import objects
from koptan.controllers.project.commits import Project
from koptan.controllers.project.isolation import (
    Isolation,
    MergedService,
    Original,
    merged_spec,
    password_for,
)
from koptan.engine.adoption import is_leftover
from koptan.engine.children import Leftover
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.previews import whole
from koptan.project import members
from koptan.project.members import Layered
from koptan.project.product import Product
from koptan.reasons import Reason


def parent_of(context: Context, project: Project) -> Obj | None:
    if not (link := project.spec.preview_of):
        return None
    parent = context.store.get(kinds.PROJECT, project.namespace, link.name)
    if parent is None or "previewOf" in parent["spec"]:
        cure = f"delete this copy with `koptan down {link.name}`"
        raise Problem(Reason.NO_PARENT, f"there is no Project {link.name} to copy; {cure}")
    return parent


async def keep_passwords(context: Context, project: Project, parent: Obj) -> None:
    """A preview goes on serving while git, its file or its build fails, and must not stay open."""
    theirs = objects.services_of(context, key_of(parent))
    for name, service in objects.services_of(context, project.key).items():
        password = password_for(service["spec"].get("project", {}).get("lender", ""), theirs)
        if not (password and names.is_owned_by(service, project.obj)):
            continue
        present = Layered.of(service)
        if (closed := members.protected(present, password)) != present:
            await objects.write(context, project.obj, kinds.SERVICE, name, service, closed)


def isolation_of(context: Context, project: Project, link: PreviewOf, parent: Obj) -> Isolation:
    store, key = context.store, key_of(parent)
    services = objects.services_of(context, key)
    databases = {key_of(one).name: one for one in store.objects(kinds.DATABASE, key.namespace)}
    original = Original(key, ProjectSpec.model_validate(parent["spec"]), services, databases)
    return Isolation(original, link, project.spec.source.revision, context.settings)


async def drafts_of(
    context: Context, isolation: Isolation, product: Product
) -> list[MergedService]:
    original, drafts = isolation.original, []
    namespace = original.key.namespace
    for part in product.services:
        spec = merged_spec(original, part)
        # A plugin may pick the parent's Service by its name or its labels.
        service = kinds.SERVICE.new(namespace, part.full_name)
        service["metadata"]["labels"] = {names.PROJECT_LABEL: original.key.name}
        service = original.services.get(part.full_name, service) | {"spec": spec.sparse()}
        plugins, _ = surroundings.plugins(context, service, isolation.link.fork)
        config_maps = await surroundings.config_maps(context, namespace, spec)
        drafts.append(MergedService(part, spec, plugins, config_maps))
    return drafts


async def own(context: Context, project: Project, kind: Kind, name: str) -> Obj | None:
    """The preview's object. Unlike another Project, it takes in nothing, whatever was granted."""
    key = Key(project.namespace, name)
    live = await context.children.lookup(kind, key)
    if live is None and kind == kinds.SERVICE:
        await kept.refuse_kept_secrets(context.client, key)
    elif live is None and kind == kinds.DATABASE:
        await kept.refuse_kept_database(context.client, key)
    elif live and not names.is_owned_by(live, project.obj):
        if names.PREVIEW_LABEL in names.labels_of(live) and is_leftover(live, project.obj):
            raise Leftover(kind, live)
        raise kept.name_taken(kind, name)
    return live


async def keep_claims(
    context: Context, project: Project, link: PreviewOf, claims: dict[str, Obj]
) -> None:
    for name, spec in claims.items():
        if not await own(context, project, kinds.CLAIM, name):
            claim = kinds.CLAIM.new(project.namespace, name, spec=spec)
            claim["metadata"]["labels"] = whole.labels(link)
            await context.children.create(kinds.CLAIM, claim, project.obj, Reason.PREVIEW_REFUSED)
