"""Keeps a CD's disruption budgets. They are not watched, so only an app that needs one asks."""

from contextlib import suppress

from koptan.controllers.cd.revisions import CD
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason
from koptan.release import placement
from koptan.release.plan import ReleasePlan

FAILED = Reason.DEPLOYMENT_FAILED


async def keep_for_processes(context: Context, cd: CD, step: ReleasePlan) -> None:
    is_due = max(step.fewest.values(), default=0) > 1
    if not (step.deployments and (is_due or cd.status.has_budgets)):
        return
    own, others = await _present(context, cd)
    wanted = placement.budgets(step.deployments, step.fewest, others)
    for budget in wanted:
        await context.children.apply(kinds.BUDGET, budget, cd.obj, FAILED)
    kept = [placement.command_budget_key(cd.obj), *map(key_of, wanted)]
    for budget in own:
        if key_of(budget) not in kept:
            await context.children.delete(kinds.BUDGET, budget, None, "NotWanted")
    step.status.has_budgets = cd.status.has_budgets = is_due


async def keep_for_command(context: Context, cd: CD, step: ReleasePlan) -> None:
    """From before the release command's Job is made until it has ended."""
    children = context.children
    if step.job:
        _, others = await _present(context, cd)
        # Some clusters' policies refuse a budget that allows no eviction. The command still runs.
        with suppress(Problem):
            if budget := placement.command_budget(cd.obj, step.job, others):
                await children.apply(kinds.BUDGET, budget, cd.obj, FAILED)
    elif cd.status.guards_command and not step.runs_command:
        if live := await children.lookup(kinds.BUDGET, placement.command_budget_key(cd.obj)):
            await children.delete(kinds.BUDGET, live, cd.obj, "NotWanted")
        step.status.guards_command = cd.status.guards_command = False


async def _present(context: Context, cd: CD) -> tuple[list[Obj], list[Obj]]:
    """The namespace's budgets: this CD's, and the others."""
    present = await context.client.list_all(kinds.BUDGET, cd.namespace)
    own = [one for one in present if names.labels_of(one).get(names.CD_LABEL) == cd.name]
    return own, [one for one in present if one not in own]
