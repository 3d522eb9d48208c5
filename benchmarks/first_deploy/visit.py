"""Use an app as a visitor would: a page, its assets, and one write."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx

from koptan.api.failure import Failure

HOST = "shop.example.org"
MARK = "koptantrial"
BY_TYPE = {"email": f"{MARK}@example.org", "password": "Tr1al-pass-w0rd", "number": "1"}
MAX_ASSETS = 30


class Failed(Exception):
    """Why an app does not work; with `failure`, as a Service's status would say it."""

    def __init__(self, what: str, failure: Failure | None = None, log: Path | None = None) -> None:
        super().__init__(f"{what}; see {log}" if log else what)
        self.failure, self.log, self.sockets = failure, log, ""


@dataclass(frozen=True)
class Probe:
    page: str = "/"
    # The page whose first form is sent; or with `json`, the path that is posted to.
    write: str = ""
    json: dict[str, object] | None = None
    fields: dict[str, str] = field(default_factory=dict)
    # The page that must show MARK after the write, also from a new container.
    read: str = ""
    # Answers to what the deploy asks for.
    env: dict[str, str] = field(default_factory=dict)


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.assets: list[str] = []
        self.forms: list[tuple[str, dict[str, str]]] = []
        self._is_in_form = False
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag in ("script", "img") or (tag == "link" and given.get("rel") == "stylesheet"):
            self.assets += filter(None, [given.get("src") or given.get("href")])
        elif tag == "form":
            self._is_in_form = given.get("method", "").lower() == "post"
            self.forms += [(given.get("action", ""), {})] if self._is_in_form else []
        elif tag in ("input", "textarea") and self._is_in_form and "name" in given:
            kind = "email" if "email" in given["name"] else given.get("type", "")
            stated = given.get("value", "") if kind == "hidden" else BY_TYPE.get(kind, MARK)
            self.forms[-1][1][given["name"]] = stated


class Visitor:
    """Asks under a public name, through what the app takes for a proxy."""

    def __init__(self, port: int) -> None:
        class Ingress(httpx.HTTPTransport):
            def handle_request(self, request: httpx.Request) -> httpx.Response:
                if request.url.host != HOST:
                    raise Failed(f"it sends its visitors to {request.url.host}")
                url = request.url.copy_with(scheme="http", host="127.0.0.2", port=port)
                headers = httpx.Headers({**request.headers, "X-Forwarded-Proto": "https"})
                inner = httpx.Request(request.method, url, headers=headers, content=request.read())
                return super().handle_request(inner)

        origin = f"https://{HOST}"
        self.client = httpx.Client(
            base_url=origin,
            transport=Ingress(local_address="127.0.0.3"),
            headers={"Origin": origin, "Referer": f"{origin}/"},
            follow_redirects=True,
            timeout=30,
        )

    def look(self, path: str) -> int:
        """The number of the page's own assets, all of which were served."""
        page = self._ask("GET", path)
        urls = dict.fromkeys(urljoin(str(page.url), asset) for asset in Page(page.text).assets)
        own = [url for url in urls if urlsplit(url).hostname == HOST][:MAX_ASSETS]
        for url in own:
            self._ask("GET", url)
        return len(own)

    def write(self, probe: Probe) -> bool:
        """False if there is nothing to write to."""
        if probe.json is not None:
            self._ask("POST", probe.write, json=probe.json)
            return True
        page = self._ask("GET", probe.write or probe.page)
        forms = Page(page.text).forms
        if probe.write and not forms:
            raise Failed(f"{probe.write} has no form")
        for action, fields in forms[:1]:
            self._ask("POST", urljoin(str(page.url), action), data=fields | probe.fields)
        return bool(forms)

    def read(self, path: str, when: str) -> None:
        if MARK not in self._ask("GET", path).text:
            raise Failed(f"{path} lacks what was written, {when}")

    def _ask(self, method: str, url: str, **body: Any) -> httpx.Response:
        try:
            answer = self.client.request(method, url, **body)
        except httpx.HTTPError as error:
            raise Failed(f"{method} {url}: {error!r}") from None
        if answer.is_error:
            raise Failed(f"{method} {answer.url.path} gives {answer.status_code}")
        return answer
