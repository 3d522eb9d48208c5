"""Which variables a preview gets: none that holds a credential of its parent's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from koptan.api.core import EnvFromSource, EnvVar, EnvVarSource, KeySelector
from koptan.api.database import USUAL_VARIABLE
from koptan.api.service import ServiceSpec
from koptan.secrecy import is_credential

# The data of the ConfigMaps that a spec's variables name, by name.
ConfigMaps = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Inheritance:
    env: list[EnvVar]
    env_from: list[EnvFromSource]
    build_args: dict[str, str]
    # The names of the variables and build arguments that stay behind.
    withheld: list[str]


def config_map_names(spec: ServiceSpec) -> set[str]:
    keys = [variable.value_from.config_map_key_ref for variable in spec.env if variable.value_from]
    return {ref.name for ref in [*keys, *(one.config_map_ref for one in spec.env_from)] if ref}


def inheritance_of(spec: ServiceSpec, config_maps: ConfigMaps) -> Inheritance:
    sources = [source for source in spec.env_from if source.config_map_ref]
    keys = [variable for source in sources for variable in _key_by_key(source, config_maps)]
    # A ConfigMap can't be taken in part, so with a credential in one, all go key by key.
    if any(_holds_a_credential(variable, config_maps) for variable in keys):
        # What Koptan sets wins over envFrom, and would lose to a key that is named.
        keys = [key for key in keys if key.name not in ("PORT", *spec.generated_secrets)]
        sources = []
    else:
        keys = []
    variables = {variable.name: variable for variable in [*keys, *spec.env]}.values()
    hidden = [variable.name for variable in variables if _holds_a_credential(variable, config_maps)]
    hidden_args = [name for name, value in spec.build.args.items() if is_credential(name, value)]
    return Inheritance(
        env=[variable for variable in variables if variable.name not in hidden],
        env_from=sources,
        build_args={n: value for n, value in spec.build.args.items() if n not in hidden_args},
        withheld=list(dict.fromkeys([*hidden, *hidden_args])),
    )


def database_variables(spec: ServiceSpec, engines: Mapping[str, str]) -> set[str]:
    """The variables that a preview's Databases fill. `engines` is by the parent's Database."""
    found: set[str] = set()
    for use in spec.databases:
        usual = USUAL_VARIABLE.get(engines.get(use.name, ""), "")
        found |= {use.variable or usual, *use.variables}
    return found


def is_from_a_secret(variable: EnvVar) -> bool:
    return bool(variable.value_from and variable.value_from.secret_key_ref)


def _holds_a_credential(variable: EnvVar, config_maps: ConfigMaps) -> bool:
    ref = variable.value_from.config_map_key_ref if variable.value_from else None
    value = config_maps.get(ref.name, {}).get(ref.key) if ref else variable.value
    return is_from_a_secret(variable) or is_credential(variable.name, value or "")


def _key_by_key(source: EnvFromSource, config_maps: ConfigMaps) -> Iterator[EnvVar]:
    assert source.config_map_ref
    name = source.config_map_ref.name
    for key in config_maps.get(name, {}):
        ref = KeySelector(name=name, key=key, optional=True)
        yield EnvVar(
            name=f"{source.prefix or ''}{key}", value_from=EnvVarSource(config_map_key_ref=ref)
        )
