"""Which repository and branch a Service gets from `koptan deploy`."""

from dataclasses import dataclass, replace
from functools import cached_property

from koptan.api.pipeline import without_token
from koptan.cli.deploy.app_folder import app_folder
from koptan.cli.deploy.checkout import Checkout
from koptan.cli.deploy.options import Options, may_ask
from koptan.cli.deploy.pushed import CommitTree
from koptan.cli.terminal import confirm, note
from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy.remotes import RemoteUrl
from koptan.client.state.chain import Chain
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


@dataclass(frozen=True)
class GivenRepository:
    """The repository that was given, or else that of the checkout."""

    remote: RemoteUrl | None = None
    revision: str = ""
    checkout: Checkout | None = None
    # Why this folder can't be deployed. A Service that exists may do without it.
    problem: Problem | None = None
    detects: bool = True
    is_placed: bool = False

    @classmethod
    def of(cls, options: Options) -> "GivenRepository":
        is_placed = options["context_dir"] is not None or bool(options["dockerfile"])
        return replace(
            cls._find(options), detects=options["detect"] is not False, is_placed=is_placed
        )

    @classmethod
    def _find(cls, options: Options) -> "GivenRepository":
        if options["from_image"]:
            return cls()
        if options["url"]:
            return cls(RemoteUrl.parse(options["url"]), options["revision"] or "")
        try:
            checkout = Checkout.find()
        except Problem as problem:
            return cls(problem=Problem(problem.reason, f"{problem.message}; give a URL to deploy"))
        if options["revision"] or options["tags"]:
            return cls(checkout.remote, options["revision"] or "", checkout)
        try:
            return cls(checkout.remote, checkout.revision(), checkout)
        except Problem as problem:
            return cls(checkout.remote, "", checkout, problem)

    @cached_property
    def tree(self) -> CommitTree | None:
        """The pushed commit's files, if this checkout has them."""
        if not (self.checkout and self.revision and self.detects):
            return None
        return CommitTree.find(self.checkout, self.revision)

    @cached_property
    def app_folder(self) -> str:
        """The app of a monorepo that the user is in, unless a flag places the build."""
        if self.is_placed or not (self.tree and self.checkout):
            return ""
        return app_folder(self.tree, self.checkout.folder)


def source_for_new(options: Options, origin: GivenRepository, edit: ServiceEdit) -> ServiceEdit:
    if origin.problem:
        raise origin.problem
    _note_unpushed(options, origin)
    return _reachable(options, origin, edit)


def source_for_existing(
    options: Options, origin: GivenRepository, edit: ServiceEdit, chain: Chain
) -> ServiceEdit:
    """What a checkout means for a Service that exists: most often, nothing new."""
    source, name = chain.service["spec"]["source"], edit.name
    revision = options["revision"]
    kept = replace(edit, remote=None, fields=edit.fields | {"source.revision": revision})
    if edit.remote is None:
        return edit
    if "repo" not in source and origin.checkout and not (revision or options["tags"]):
        return kept
    if not edit.remote.is_same_repository(source.get("repo", "")):
        deploys = without_token(source.get("repo") or source["image"])
        if not options["name"]:
            raise Problem(
                Reason.NAME_TAKEN,
                f"{chain.key} deploys {deploys}; choose another --name,"
                f" or pass --name {name} to switch it to this repository",
            )
        if origin.checkout and not _agrees(options, f"{name} deploys {deploys}", edit.remote.url):
            return kept
        if origin.problem:
            raise origin.problem
        return _reachable(options, origin, edit)
    if not origin.checkout:
        return edit
    # The spelling that works stays, unless a new credential needs the other transport.
    stored, has_login = RemoteUrl.parse(source["repo"]), edit.git or options["git_secret"]
    if not has_login or stored.is_ssh == edit.remote.is_ssh:
        edit = replace(edit, remote=stored)
    if not (revision or options["tags"]) and not _takes_the_branch(options, origin, name, source):
        return replace(kept, remote=edit.remote)
    _note_unpushed(options, origin)
    return edit


def _takes_the_branch(options: Options, origin: GivenRepository, name: str, source: Obj) -> bool:
    if source.get("tags") or (origin.problem and may_ask(options)):
        return False
    if origin.problem:
        raise origin.problem
    follows = source.get("revision") or "the default branch"
    return follows == origin.revision or _agrees(
        options, f"{name} follows {follows}", origin.revision
    )


def _agrees(options: Options, present: str, other: str) -> bool:
    return not may_ask(options) or confirm(f"{present}. Move it to {other}?")


def _note_unpushed(options: Options, origin: GivenRepository) -> None:
    checkout, revision = origin.checkout, origin.revision
    if not checkout or not revision or options["revision"]:
        return
    if left_out := checkout.left_out(revision):
        note(f"Only what is pushed is deployed. Left out: {' and '.join(left_out)}.")


def _reachable(options: Options, origin: GivenRepository, edit: ServiceEdit) -> ServiceEdit:
    """Most checkouts use ssh with a personal key, which the cluster has not got."""
    remote, has_login = edit.remote, edit.git or options["git_secret"]
    if not (remote and remote.is_ssh and origin.checkout) or has_login:
        return edit
    note(
        "The cluster has no ssh key, so it uses https. If the repository is private: --git-token -"
    )
    return replace(edit, remote=remote.over_https())
