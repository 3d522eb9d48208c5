"""What a preview's spec takes from the other objects of its namespace."""

from koptan.api.service import ServiceSpec
from koptan.build.attachment import needs_secret, plugins_for, usable_spec
from koptan.engine.context import Context
from koptan.kube import kinds
from koptan.kube.kinds import Obj, key_of
from koptan.previews.variables import ConfigMaps, config_map_names


async def config_maps(context: Context, namespace: str, spec: ServiceSpec) -> ConfigMaps:
    found = {}
    for name in config_map_names(spec):
        config_map = await context.client.get(kinds.CONFIGMAP, namespace, name)
        found[name] = (config_map or {}).get("data", {})
    return found


def plugins(context: Context, parent: Obj, is_fork: bool) -> tuple[list[str], list[str]]:
    """The Service's plugins that its preview runs, and those that it leaves out."""
    available = list(context.store.objects(kinds.CIPLUGIN, key_of(parent).namespace))
    specs = {key_of(plugin).name: plugin for plugin in available}
    attached = [plugin.name for plugin in plugins_for(parent, available)]
    left_out = [n for n in attached if is_fork and needs_secret(usable_spec(specs[n]))]
    return [name for name in attached if name not in left_out], left_out
