"""`koptan console`: the web console, on a laptop or in a cluster."""

import asyncio
import html
import logging
import os
import re
import signal
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from koptan.cli.options import cluster_options, connected, run, take_target
from koptan.cli.terminal import say
from koptan.console.access import Access, user_of
from koptan.console.config import PROXY_SECRET_VARIABLE, ConsoleConfig
from koptan.console.server import serving
from koptan.console.sessions import Identity

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:]+)\]|(?P<host>[-\w.]*))(?::(?P<port>[0-9]{1,5}))?")


@click.command()
@click.option(
    "--auth",
    type=click.Choice(["link", "token", "proxy"]),
    default="link",
    help="link: for you alone, with your kubeconfig (the default). token: users bring a Kubernetes"
    f" token. proxy: a proxy that knows ${PROXY_SECRET_VARIABLE} names them.",
)
@click.option("--listen", default="127.0.0.1", metavar="HOST:PORT", help="Default: 127.0.0.1:7780.")
@click.option("--open/--no-open", "opens", default=True, help="Open the link in a browser.")
@click.option("--public-url", default="", metavar="URL", help="The address that users type.")
@click.option("--tls-cert", default="", metavar="FILE", help="Serve https with this certificate.")
@click.option("--tls-key", default="", metavar="FILE", help="Its key.")
@click.option(
    "--session-secret",
    default="",
    metavar="NAME",
    help="With --auth token: keep sessions in this Secret, so that they outlive a restart.",
)
@click.option("--user-header", default=ConsoleConfig.user_header, show_default=True, metavar="NAME")
@click.option(
    "--groups-header", default=ConsoleConfig.groups_header, show_default=True, metavar="NAME"
)
@cluster_options()
def console(listen: str, opens: bool, public_url: str, **options: Any) -> None:
    """Serve the web console. Kubernetes authorises each action as the user who asks for it."""
    address = _ADDRESS.fullmatch(listen)
    if not address or listen.isdigit() or int(address["port"] or 0) > 65535:
        raise click.UsageError("write --listen as HOST:PORT, such as 127.0.0.1:7780 or :8080")
    if public_url and not re.fullmatch(r"https?://[^/\s]+/?", public_url):
        raise click.UsageError("write --public-url with no path, like https://koptan.example.com")
    kubeconfig, context, namespace = take_target(options)
    settings: dict[str, Any] = options | {
        "host": address["v6"] or address["host"],
        "port": int(address["port"]) if address["port"] else None,
        "public_url": public_url.rstrip("/"),
        "proxy_secret": os.environ.get(PROXY_SECRET_VARIABLE, "").strip(),
    }
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    if options["auth"] != "link":
        logging.getLogger("koptan.console").setLevel(logging.INFO)

    async def start() -> None:
        config = ConsoleConfig(
            kubeconfig=kubeconfig, context=context, namespace=namespace, **settings
        )
        await _serve(config, opens)

    run(start())


async def _serve(config: ConsoleConfig, opens: bool) -> None:
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with connected({"kubeconfig": config.kubeconfig, "context": config.context}) as cluster:
        access = Access(config, cluster.client)
        owner = Identity(await user_of(cluster.client)) if config.auth == "link" else None
        async with serving(access) as address:
            if owner is None:
                say(f"The console is at {config.public_url or address}")
                await stop.wait()
                return

            def link() -> str:
                return str(address.with_path("/signin").with_query(code=access.links.issue(owner)))

            say(link())
            say(f"This link signs one browser in as {owner.user}. Ctrl-C stops.", err=True)
            with tempfile.TemporaryDirectory(prefix="koptan-") as folder:
                if sys.stdin.isatty():
                    say("Press Enter for another link.", err=True)
                    _on_enter(lambda: loop.call_soon_threadsafe(lambda: say(link())))
                    if opens:
                        _open_browser(Path(folder), link())
                await stop.wait()


def _on_enter(action: Callable[[], object]) -> None:
    def read() -> None:
        # Not sys.stdin, whose lock a blocked thread would still hold when Python exits.
        while os.read(sys.stdin.fileno(), 1024):
            action()

    threading.Thread(target=read, daemon=True).start()


def _open_browser(folder: Path, link: str) -> None:
    """Through a private file, as other users of the machine can read a browser's arguments."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        return
    page = folder / "console.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">')
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
