"""What a service needs and its Compose file does not say, from what its source shows."""

import re

from koptan.client.starter.addresses import Neighbours
from koptan.client.starter.builds import ServiceFolder
from koptan.client.starter.from_spec import volume_at
from koptan.client.starter.variables import Variables
from koptan.database_engines import ENGINES
from koptan.kube.kinds import Obj
from koptan.stacks import kept
from koptan.stacks.needs.database_signs import CONNECTION_NAME, READS_THE_DEFAULT
from koptan.stacks.needs.model import SQL, NeededDatabase
from koptan.stacks.needs.variables import DEBUG_VARIABLES

_HAS_MIGRATIONS = re.compile(r"prisma|migrat|alembic|manage|knex|drizzle|\b(db|src|app)/?( |$)")
_MIGRATES = re.compile(r"migrat|db upgrade|alembic|db push|db:prepare")


def fill_databases(
    found: Variables, source: ServiceFolder, near: Neighbours, used: list[str]
) -> None:
    """The variables that the code reads. `used` are those that the service depends on."""
    for engine, database in source.needs.databases.items():
        offered = near.of_engine(engine)
        names = [name for name in offered if name in (*found.uses, *used)] or offered
        if len(names) != 1 or not _is_read(database, source):
            continue
        use = found.uses.setdefault(names[0], {"name": names[0]})
        wanted = dict(database.parts)
        if "variable" not in use and database.variable not in found.env:
            use["variable"] = database.variable
            use |= {"format": database.format} if database.format != "url" else {}
        elif database.variable not in found.supplied and database.format == "url":
            wanted[database.variable] = "uri"
        wanted = {name: part for name, part in wanted.items() if name != use.get("variable")}
        use |= {"variables": wanted | use.get("variables", {})} if wanted else {}
        for name in (use.get("variable", ""), *wanted):
            found.env.pop(name, None)
            for names in (found.secrets, found.blank, found.of_a_laptop):
                names[:] = [one for one in names if one != name]


def _is_read(database: NeededDatabase, source: ServiceFolder) -> bool:
    """The findings propose a variable for any app that has a driver."""
    read = source.project.variables
    return bool(
        database.variable in read
        or database.parts.keys() & read.keys()
        or database.format == "jdbc"
        or (database.format == "dotnet" and source.project.search(CONNECTION_NAME))
        or database.variable.startswith("SPRING_")
        or (database.engine in SQL and source.project.search(READS_THE_DEFAULT))
    )


def lacking_parts(use: Obj, engine: str) -> list[str]:
    """Of the new server's login, for an app that reads its address piece by piece."""
    given = set(use.get("variables", {}).values())
    if "host" not in given:
        return []
    needed = ["password"] if engine == "valkey" else ["username", "password", "database"]
    return [part for part in needed if part not in given]


def name_the_addresses(found: Variables, databases: Obj) -> None:
    """Each Database gives its address in some variable, and two must not share one."""
    for name, use in found.uses.items():
        usual = ENGINES[databases[name]["engine"]].usual_variable
        if "variable" not in use:
            own = f"DB_{name.replace('-', '_').upper()}_URL"
            use["variable"] = own if usual in found.supplied else usual
            found.blank[:] = [one for one in found.blank if one != usual]


def fill_variables(found: Variables, source: ServiceFolder, databases: Obj) -> None:
    needs, demanded = source.needs, source.project.demanded
    engines = {databases[name]["engine"] for name in found.uses}
    # The findings switch an app over to the databases that they propose.
    has_them_all = needs.databases.keys() <= engines
    known = {
        name: variable.value.replace("$", "$$")
        for name, variable in needs.variables.items()
        if has_them_all or name in demanded or name in DEBUG_VARIABLES
    }
    known |= {name: f"$({copied.value})" for name, copied in needs.copies.items()}
    known |= {name: composed.value for name, composed in needs.composed.items()}
    found.generated += [name for name in needs.generated_secrets if name not in found.supplied]
    found.env |= {name: value for name, value in known.items() if name not in found.supplied}
    has = {*found.supplied, *source.image.values, "PORT", "NODE_ENV"}
    committed = source.project.text(".env")
    certain = [name for name, question in needs.questions.items() if question.is_certain]
    for name in dict.fromkeys([*certain, *demanded]):
        if name not in has and f"{name}=" not in committed:
            found.secrets.append(name)


def further_settings(source: ServiceFolder, spec: Obj, started: str, has_sql: bool) -> list[str]:
    """Adds to `spec`. `started` is all that runs at the start. Returns what is left to do."""
    needs = source.needs
    has_data = has_sql or not needs.databases.keys() & SQL
    todo, line = [], needs.release
    if line and has_data and "port" in spec and not _MIGRATES.search(started):
        image = source.image
        has_all = image.source_folder or image.workdir in [p.rstrip("/") for p in image.copied]
        if has_all or not line.is_inferred or _HAS_MIGRATIONS.search(" ".join(image.copied)):
            spec["release"] = {} if line.in_procfile else {"command": line.command}
        else:
            todo.append(
                f"its image lacks the files for `{line.command}`; copy them, for `release`."
            )
    if needs.memory:
        spec["resources"] = {"limits": {"memory": needs.memory.value}}
    if needs.health_path and "port" in spec:
        spec.setdefault("healthCheck", {"path": needs.health_path.value})
    for path in needs.volumes:
        mounted = [volume["mountPath"] for volume in spec.get("volumes", [])]
        if not any(f"{path}/".startswith(f"{mount}/") for mount in mounted):
            spec.setdefault("volumes", []).append(volume_at(path))
    env = [{"name": name, "value": value} for name, value in spec.get("env", {}).items()]
    env += [{"name": name, "valueFrom": {}} for name in spec.get("secrets", [])]
    return todo + [kept.loss(data) for data in kept.lost(needs.local_data, spec | {"env": env})]
