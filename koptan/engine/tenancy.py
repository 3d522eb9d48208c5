"""Which namespaces are served, and what an earlier installation left on its objects."""

from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Obj, key_of
from koptan.kube.names import CONSENT_LABEL, labels_of
from koptan.reasons import Reason

_OLD_FINALIZERS = {f"felukka.org/{kind}-cleanup" for kind in ("service", "ci", "cd", "selfservice")}


def namespace_problem(context: Context, namespace: str) -> Problem | None:
    if namespace in context.settings.protected_namespaces:
        return Problem(
            Reason.NAMESPACE_PROTECTED,
            f"namespace {namespace} is protected, so Koptan runs nothing in it;"
            " use another, or ask an admin to change --protected-namespaces",
        )
    if context.settings.require_namespace_consent:
        obj = context.store.get(kinds.NAMESPACE, "", namespace)
        if obj is None or labels_of(obj).get(CONSENT_LABEL) != "true":
            return Problem(
                Reason.NAMESPACE_NOT_ENABLED,
                f"namespace {namespace} has not opted in to Koptan;"
                f" an admin can run: kubectl label namespace {namespace} {CONSENT_LABEL}=true",
            )
    return None


def check_namespace(context: Context, obj: Obj) -> None:
    key = key_of(obj)
    if problem := namespace_problem(context, key.namespace):
        audit("refuse", obj["kind"], key, None, problem.reason)
        raise problem


def without_old_finalizers(obj: Obj) -> Obj | None:
    """The patch that removes them, if there are any."""
    finalizers = obj["metadata"].get("finalizers", [])
    if _OLD_FINALIZERS.isdisjoint(finalizers):
        return None
    kept = [name for name in finalizers if name not in _OLD_FINALIZERS]
    return {"metadata": {"finalizers": kept, "resourceVersion": obj["metadata"]["resourceVersion"]}}
