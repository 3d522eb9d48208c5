"""What becomes of each of a Compose service's variables."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from koptan.client.starter import addresses
from koptan.client.starter.addresses import HOST_NAME, LAPTOP, Neighbours
from koptan.kube.kinds import Obj
from koptan.secrecy import is_credential, names_a_credential
from koptan.stacks.needs.frameworks import OWN_KEYS
from koptan.stacks.needs.variables import OFF, PLACEHOLDER

_OWN_SECRET = re.compile(
    r"((APP|DJANGO|FLASK|RAILS)_)?(SECRET(_KEY(_BASE)?)?|APP_KEY)"
    r"|(\w+_)?(JWT|SESSION|COOKIE)\w*_SECRET(_KEY)?|(APP|AUTH)_SECRET"
)
_OF_COMPOSE = re.compile(r"(COMPOSE|DOCKER)_\w+|PORT|(\w+_)?USEPOLLING|WATCHPACK_POLLING")
_OF_TESTS = re.compile(r"(^|_)TEST(ING)?(_|$)")
_SWITCH = re.compile(r"(DEBUG|RELOAD)$")
_DEVELOPMENT = re.compile(r"(?i)(?<![a-z])(development|dev|local)(?=$|(?-i:Config)$)")
_CHOOSES_SETTINGS = re.compile(r"(ENV|ENVIRONMENT|SETTINGS(_MODULE)?|CONFIG|PROFILES_ACTIVE)$")
_ORIGIN = re.compile(r"(https?://)(?:localhost|127\.0\.0\.1)(?::(\d+))?")
_LISTENS = re.compile(r"((APP|SERVER|HTTP|BIND|LISTEN)_)?(HOST|ADDRESS)")


@dataclass(frozen=True)
class VariableFacts:
    """What else is known of a service's variables."""

    own: str
    needed: Collection[str] = ()  # the Compose file or the code insists on them
    from_files: Collection[str] = ()
    holds_a_secret: Callable[[str], bool] = lambda _: False
    # The production twin of a name such as `dev`, as the repository spells it.
    twin_of: Callable[[str], str] = lambda _: "production"


@dataclass
class Variables:
    env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    uses: dict[str, Obj] = field(default_factory=dict)
    reached: set[str] = field(default_factory=set)
    of_a_laptop: list[str] = field(default_factory=list)
    blank: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def supplied(self) -> set[str]:
        names = {*self.env, *self.secrets, *self.generated}
        for use in self.uses.values():
            names |= {use.get("variable", ""), *use.get("variables", {})}
        return names


def carried(given: Obj, near: Neighbours, facts: VariableFacts) -> Variables:
    found, left = Variables(), {}
    for name, value in given.items():
        if _OF_COMPOSE.fullmatch(name):
            continue
        if _OF_TESTS.search(name) and name not in facts.needed:
            found.of_a_laptop.append(name)  # tests would empty the real database
        else:
            left[name] = addresses.as_in_a_container(name, value or "", near)
    sql = len(near.of_engine("postgres") + near.of_engine("mysql"))
    for host, (name, engine) in near.databases.items():
        use = found.uses.get(name, {"name": name})
        is_alone = (len(near.of_engine(engine)) if engine == "valkey" else sql) == 1
        if addresses.follow_database(left, found.env, use, host, engine, is_alone):
            found.uses[name] = use
    _leave_with_their_hosts(left, near, found)
    for name, value in left.items():
        is_passed_on = given[name] is None and names_a_credential(name)
        _place(name, value, name in facts.needed or is_passed_on, given, near, facts, found)
    return found


def _leave_with_their_hosts(left: Obj, near: Neighbours, found: Variables) -> None:
    """The port and the switches of a mail catcher are wrong for a real server."""
    for name, value in list(left.items()):
        if name in left and near.left_out & {*addresses.hosts_in(name, value)}:
            start = HOST_NAME.sub("", name)
            beside = [one for one in left if re.fullmatch(rf"{start}(PORT|\w*(TLS|SSL))", one)]
            for one in (name, *beside):
                del left[one]
                found.secrets.append(one)
            listed = ", ".join([name, *beside])
            found.notes.append(f"{listed} led to a tool that is left out; give the real one's.")


def _place(
    name: str,
    value: str,
    is_needed: bool,
    given: Obj,
    near: Neighbours,
    facts: VariableFacts,
    found: Variables,
) -> None:
    is_blank = not value or (name in facts.from_files and bool(PLACEHOLDER.match(value[:200])))
    followed = addresses.with_siblings(name, value, given, near, found.reached)
    if name in OWN_KEYS or _OWN_SECRET.fullmatch(name[:200]):
        found.generated.append(name)
    elif is_blank:
        (found.secrets if is_needed else found.blank).append(name)
    elif is_credential(name, value) or facts.holds_a_secret(value):
        found.secrets.append(name)
        for sibling in re.findall(r"\$\{services\.([-\w]+)\.host\}", followed)[:1]:
            found.notes.append(f"in {name}, the host of {sibling} is <project>-{sibling}-cd.")
    elif _CHOOSES_SETTINGS.search(name) and _DEVELOPMENT.search(value):
        if twin := facts.twin_of(value):
            found.env[name] = twin
            found.of_a_laptop.append(name)
        else:
            found.env[name] = followed
            found.todo.append(f"{name} chooses a laptop's settings; give those for production.")
    elif name.endswith("ALLOWED_HOSTS"):
        found.env[name] = '["$(KOPTAN_HOST)"]' if value.startswith("[") else "$(KOPTAN_HOST)"
    elif _SWITCH.search(name) and value.lower() in ("1", "true", "yes", "on"):
        # Many apps have it on unless they are told otherwise.
        found.env[name] = OFF.get(value, "false")
        found.of_a_laptop.append(name)
    elif LAPTOP.search(value):
        _from_the_laptop(name, value, is_needed, near, facts, found)
    else:
        found.env[name] = followed


def _from_the_laptop(
    name: str, value: str, is_needed: bool, near: Neighbours, facts: VariableFacts, found: Variables
) -> None:
    served = {near.published.get(port or "80") for _, port in _ORIGIN.findall(value)}
    if siblings := sorted(filter(None, served - {facts.own})):
        found.secrets.append(name)
        found.notes.append(f"{name} is for browsers; give it the public address of {siblings[0]}.")
    elif served == {facts.own}:
        found.env[name] = _ORIGIN.sub("$(KOPTAN_URL)", value.replace("$", "$$"))
    elif _LISTENS.fullmatch(name) and LAPTOP.fullmatch(value):
        found.env[name] = "0.0.0.0"
    else:
        (found.secrets if is_needed else found.of_a_laptop).append(name)


def production_twin(value: str, is_there: Callable[[str], bool]) -> str:
    """Of a value such as `dev` or `app.settings.local`. Empty if the repository has none."""
    word = _DEVELOPMENT.search(value)
    assert word
    start, end = value[: word.start()], value[word.end() :]
    for twin in ("production", "prod"):
        twin = twin.capitalize() if word[0][0].isupper() else twin
        if is_there(twin + end):
            return start + twin + end
    return "" if start or end else "Production" if value.istitle() else "production"
