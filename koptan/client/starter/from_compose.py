"""What a Compose file's services become. All that does not carry over is named."""

import re

from koptan.api.database import DatabaseSpec
from koptan.client.starter import builds, joining, proxies, roles
from koptan.client.starter.addresses import Neighbours
from koptan.client.starter.compose import Compose
from koptan.client.starter.draft import Draft, name_for
from koptan.client.starter.from_container import ComposeService, SettingsConverter
from koptan.client.starter.proxies import ProxyConfig
from koptan.dockerfile import stages
from koptan.kube.kinds import Obj
from koptan.tree import Tree

_LOOPBACK = ("127.0.0.1", "[::1]", "::1")
_OF_DEBUGGERS = ("9229", "9230", "5678", "5005", "2345", "35729")


def draft_of(compose: Compose, tree: Tree) -> Draft:
    return _Conversion(compose, tree).run()


class _Conversion:
    def __init__(self, compose: Compose, tree: Tree) -> None:
        self.compose, self.tree = compose, tree
        self.draft, self.near = Draft(" and ".join(compose.files)), Neighbours()
        self.apps: list[ComposeService] = []
        self.proxies: dict[str, ProxyConfig] = {}
        self.hosts = {name: roles.host_names(name, one) for name, one in compose.services.items()}
        for service in compose.services.values():
            for name, _, alias in (link.partition(":") for link in service.get("links", [])):
                self.hosts.get(name, []).extend(filter(None, [alias]))

    def run(self) -> Draft:
        compose, draft = self.compose, self.draft
        for name, service in compose.services.items():
            self._sort(name, service)
        for app in list(self.apps):
            self._leave_out_if_spare(app)
        for app in self.apps:
            self._place(app)
        for app in self.apps:
            same = [one for one in self.apps if joining.has_one_image(one.spec, app.spec)]
            has_a_job = any(map(self._runs_once, same)) or any(
                "release" in one.spec for one in same
            )
            SettingsConverter(app, compose, self.tree, self.near, draft).fill(has_a_job)
        self._publish()
        moved = {app.own: self._join(app) for app in self.apps}
        joining.settle_order(draft, {name: to for name, to in moved.items() if to})
        joining.share_keys(draft)
        self._tell(moved)
        return draft

    def _sort(self, name: str, service: Obj) -> None:
        draft, image, own = self.draft, roles.image_name(service, self.tree), name_for(name)
        while own in (*draft.services, *draft.databases):
            own += "-2"
        hosts = self.hosts[name]
        others = [host for names in self.hosts.values() for host in names if host not in hosts]
        if roles.is_a_tool(name, image, service):
            self.near.left_out.update(hosts)
            draft.notes.append(f"{name} is left out: it is a tool for a laptop, or for Docker.")
        elif image in roles.ENGINE_OF and not service.get("depends_on"):
            self._database(name, own, service, image)
            self.near.databases |= dict.fromkeys(hosts, (own, roles.ENGINE_OF[image]))
        elif not service.keys() & {"build", "image"}:
            draft.todo.append(f"{name} has no build and no image, and is left out.")
        elif proxy := proxies.proxy_of(service, image, self.tree, others):
            self.proxies[name] = proxy
            draft.notes.append(f"{name} is left out: `expose` publishes what it led to.")
        else:
            spec = builds.build_of(name, service, self.compose, self.tree, draft)
            same = (app.source for app in self.apps if joining.has_one_image(app.spec, spec))
            source = next(same, None) or builds.source_of(self.tree, spec)
            self.apps.append(ComposeService(name, own, service, spec, source))
            draft.services[own] = spec
            self.near.services |= dict.fromkeys(hosts, own)
            self.near.servers |= {own} if image in roles.SERVERS else set()
            self.proxies[name] = proxies.of_labels(name, service.get("labels", {}))

    def _database(self, name: str, own: str, service: Obj, image: str) -> None:
        draft, engine = self.draft, roles.ENGINE_OF[image]
        spec: Obj = draft.databases.setdefault(own, {"engine": engine})
        draft.notes.append(
            f"{name} ({service.get('image', image)}) is now a Database, of the newest {engine}"
            " offered, with a login of its own. Its data and its server's settings are not copied."
        )
        if extension := roles.EXTENSION_OF.get(image):
            spec["extensions"] = [extension]
            try:
                DatabaseSpec.model_validate(spec)
            except ValueError:
                del spec["extensions"]
                draft.todo.append(f"{name} needs the extension {extension}.")
        for script in roles.first_scripts(service, self.tree):
            draft.todo.append(f"{name}: run {script} from a release command.")

    def _leave_out_if_spare(self, app: ComposeService) -> None:
        """One Dockerfile often has a stage for each of a laptop's containers, and one for all."""
        if not (source := app.source):
            return
        order = [stage.name for stage in stages(source.plan.dockerfile)]
        asked = app.given.get("build", {}).get("target", "").lower()
        for other in self.apps:
            its = other.source and other.source.plan.dockerfile_path
            if other is app or its != source.plan.dockerfile_path or asked not in order:
                continue
            built, theirs = (one.spec.get("build", {}).get("target") for one in (app, other))
            is_mounted = any(v["source"] == "." for v in app.given.get("volumes", []))
            is_a_step = f"--from={asked}" in source.plan.dockerfile and built and built != theirs
            is_a_twin = (
                asked != (built or order[-1])
                and asked != other.given.get("build", {}).get("target", "").lower()
                and joining.has_one_image(app.spec, other.spec)
                and not app.given.get("command")
                and app.given["environment"].items() <= other.given["environment"].items()
            )
            if is_a_twin or (is_a_step and is_mounted and not app.given.get("ports")):
                self.apps.remove(app)
                del self.draft.services[app.own]
                self.near.services |= dict.fromkeys(self.hosts[app.name], other.own)
                self.draft.notes[:] = [n for n in self.draft.notes if n.split()[0] != app.name]
                self.draft.notes.append(
                    f"{app.name} is left out: {other.name}'s image has its work."
                )
                return

    def _place(self, app: ComposeService) -> None:
        if port := self._port(app):
            app.spec["port"] = self.near.main_ports[app.own] = port
        for one in app.given.get("ports", []):
            if app.own not in self.near.servers:
                self.near.published[one.get("published", "")] = app.own

    def _port(self, app: ComposeService) -> int | None:
        given, source = app.given, app.source
        routes = [route for proxy in self.proxies.values() for route in proxy.routes]
        listed = [str(r.port) for r in routes if r.port and r.host in self.hosts[app.name]]
        listed += [p["target"] for p in given.get("ports", []) if p["protocol"] == "tcp"]
        listed += given.get("expose", [])
        ports = [int(port) for port in listed if port.isdecimal() and port not in _OF_DEBUGGERS]
        shown = source.needs.port.value if source and source.needs.port else None
        is_another_stage = builds.DEV_STAGE.search(given.get("build", {}).get("target", ""))
        if source and shown and ports and is_another_stage and not {*ports} & {*source.image.ports}:
            return shown
        usual, _ = roles.SERVERS.get(roles.image_name(given, self.tree), (None, ""))
        if ports or usual:
            return usual or ports[0]
        command = " ".join(given.get("command") or given.get("entrypoint") or [])
        if command:
            bound = re.search(r"(?:0\.0\.0\.0:|--port[ =])(\d{2,5})\b", command)
            return int(bound[1]) if bound else None
        stated = given["environment"].get("PORT") or ""
        return int(stated) if stated.isdecimal() else shown

    def _publish(self) -> None:
        draft, by_host = self.draft, self.near.services
        builds_any = any("image" not in app.spec for app in self.apps)
        for name, proxy in self.proxies.items():
            if proxy.is_guarded:
                draft.todo.append(f"{name} kept strangers out; do so too before you add `expose`.")
                continue
            for route in (route for route in proxy.routes if route.host in by_host):
                spec = draft.services[by_host[route.host]]
                if "image" in spec and builds_any and not route.path:
                    # A ready image with a host of its own is a tool, such as a queue's console.
                    draft.notes.append(f"{route.host} is not published, though {name} led to it.")
                    continue
                if route.path and spec.get("expose", {"path": route.path}) == {"path": route.path}:
                    spec["expose"] = {"path": route.path}
                else:
                    spec["expose"] = {}
            for path in proxy.rewritten:
                draft.todo.append(f"{name} changed the requests for {path}; the app now gets them.")
            for path in (path for path in proxy.from_disk if not self._is_served(path)):
                draft.todo.append(f"{name} served {path} from a disk; have the app serve it.")
        is_fronted = any(proxy.routes for proxy in self.proxies.values())
        own = [app for app in self.apps if app.own not in self.near.servers]
        for app in own:
            ports = app.given.get("ports", [])
            is_open = any(port.get("host_ip") not in _LOOPBACK for port in ports)
            # A product's only door is often bound to loopback for a proxy outside Compose.
            is_the_door = ports and [one for one in own if one.given.get("ports")] == [app]
            is_built = "image" not in app.spec or not any("image" not in one.spec for one in own)
            is_meant = is_the_door or (is_open and "image" not in app.spec)
            if is_meant and is_built and not is_fronted and "port" in app.spec:
                app.spec["expose"] = {}
        for app in self.apps:
            self._further_ports(app)
        if len(exposed := [s for s in draft.services.values() if "expose" in s]) == 1:
            exposed[0]["expose"] = {}

    def _is_served(self, path: str) -> bool:
        """Whether some app has a route for this path too."""
        for project in (app.source.project for app in self.apps if app.source):
            is_static = "static" in path and project.package("python:whitenoise", "python:flask")
            is_routed = project.search_code(rf"""route\(["']{re.escape(path)}""")
            if is_static or is_routed:
                return True
        return False

    def _further_ports(self, app: ComposeService) -> None:
        spec, asked = app.spec, sorted(self.near.asked_ports.get(app.own, ()))
        if asked:
            spec.setdefault("port", asked[0])
        if further := [{"name": f"tcp-{port}", "port": port} for port in asked if port != 80]:
            spec["ports"] = further
        targets = [port["target"] for port in app.given.get("ports", []) if port["target"]]
        if targets and "expose" not in spec:
            self.draft.notes.append(f"{app.name} is not published; `expose: {{}}` would do that.")
        elif rest := [target for target in targets if target != str(spec.get("port"))]:
            self.draft.notes.append(f"{app.name}: port {', '.join(rest)} is not published.")

    def _runs_once(self, app: ComposeService) -> bool:
        services = self.compose.services.values()
        waits = (one.get("depends_on", {}).get(app.name) or {} for one in services)
        is_awaited = any(w.get("condition") == "service_completed_successfully" for w in waits)
        return is_awaited or bool(re.search(r"migrat|prestart", app.name))

    def _join(self, app: ComposeService) -> str:
        """The sibling that a container with no port is now a part of, if any."""
        spec, line, runs_once = app.spec, app.start.line, self._runs_once(app)
        if "port" in spec:
            return ""
        if sibling := joining.join(self.draft, app.own, line, runs_once):
            for remarks in (self.draft.notes, self.draft.todo):
                its = [
                    one.removeprefix(sibling) for one in remarks if one.startswith(f"{sibling}: ")
                ]
                remarks[:] = [one for one in remarks if one.removeprefix(app.name) not in its]
            return sibling
        if runs_once or not line:
            cure = "make it a release command" if runs_once else "give its port, or its command"
            self.draft.todo.append(f"{app.name}: {cure}.")
        else:
            spec.pop("command", None)
            spec["replicas"] = 0
            joining.add_worker(spec, "main", line)
        return ""

    def _tell(self, moved: dict[str, str]) -> None:
        compose, draft = self.compose, self.draft
        for name in compose.inactive:
            draft.notes.append(f"{name} is left out by its profile; --profile takes it in.")
        for path, sample in compose.samples.items():
            draft.notes.append(f"{path} is not here, so {sample} was read in its place.")
        for path in compose.missing_files:
            draft.todo.append(f"{path} is not here, and has no sample; add its variables.")
        if unset := [name for name, is_needed in compose.unset.items() if not is_needed]:
            draft.notes.append(f"No .env sets {', '.join(unset)}.")
        for app in self.apps:
            if any(not port["target"] for port in app.given.get("ports", [])):
                draft.todo.append(f"{app.name}: its port is a variable with no value; check it.")
        for volume in dict.fromkeys(name for app in self.apps for name in app.volumes):
            users = {moved[app.own] or app.own for app in self.apps if volume in app.volumes}
            if len(users) > 1:
                draft.todo.append(f"{' and '.join(sorted(users))} no longer share {volume}.")
        specs = list(draft.services.values())
        used = {use["name"] for spec in specs for use in spec.get("databases", [])}
        for name in [name for name in draft.databases if name not in used] if specs else ():
            draft.todo.append(f"No service uses {name}; add it to one's databases.")
        if specs and not any("expose" in spec for spec in specs):
            draft.todo.append("Nothing is published; give `expose: {}` to what should be.")
