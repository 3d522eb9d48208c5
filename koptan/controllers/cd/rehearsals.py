"""Starts a rehearsal: joins the Databases' copies to the app's containers."""

from koptan.controllers.cd.revisions import CD
from koptan.data import throwaway
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.reasons import Reason
from koptan.release.copies import ValueCopies
from koptan.release.rehearsal import job
from koptan.release.rehearsal.variables import Login


async def start(context: Context, cd: CD, trial: job.RehearsalRun, copies: ValueCopies) -> None:
    used = {name: one for app in trial.apps for name, one in app.environment.databases.items()}
    made = {}
    for place, (name, bound) in enumerate(used.items()):
        if database := context.store.get(kinds.DATABASE, cd.namespace, name):
            made[bound.secret] = throwaway.copy_of(database, place, context.settings)
        elif name in trial.new.environment.databases:
            cause = f'Database "{name}" not found; make it with `koptan db create`'
            raise Problem(Reason.DATABASE_UNAVAILABLE, cause, field="databases")
    # A server that is being filled has its engine's usual port, so no other may run yet.
    filling = [step for one in made.values() for step in one.filling]
    servers = job.DatabaseCopies(
        [*filling, *(one.server for one in made.values())],
        [volume for one in made.values() for volume in one.volumes],
        {secret: Login(one.login, one.original_host) for secret, one in made.items()},
    )
    wanted = job.job(trial, servers, copies.data, context.settings.python_image)
    for kind, obj in ((kinds.NETWORK_POLICY, job.network_policy(cd.obj)), (kinds.JOB, wanted)):
        await context.children.create(kind, obj, cd.obj, Reason.DEPLOYMENT_FAILED)
