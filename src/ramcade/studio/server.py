"""Serves the page on loopback, and answers that page alone."""

import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, Header, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from ramcade.errors import RamcadeError
from ramcade.interrupts import terminating_as_interrupt
from ramcade.log import say
from ramcade.studio.desk import Desk
from ramcade.studio.folders import Folders
from ramcade.studio.tabs import StaleTabError, Tabs
from ramcade.studio.views import View

HOST = "127.0.0.1"
MAX_REQUEST = 4 * 2**20
AUTOSAVE_SECONDS = 2
PAGE = Path(__file__).parent / "page"
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(paths: list[str], port: int = 0, browse: bool = True) -> str:
    """Serve until Ctrl-C or SIGTERM, and return the address without its token. Each path is a folder or a game."""
    with (
        terminating_as_interrupt(),
        running(paths, port) as url,
        _redirect_file(url) as redirect,
        suppress(KeyboardInterrupt),
    ):
        say(f"The studio is at {url}\nKeep that address to yourself. Ctrl-C stops it.")
        if browse:
            webbrowser.open(redirect.as_uri())
        while not threading.Event().wait(1):  # a wait with no limit cannot be interrupted on Windows
            pass
    return url.partition("#")[0]


@contextmanager
def _redirect_file(url: str) -> Iterator[Path]:
    """Yield a page that redirects to `url` and that only this user can read.

    The browser is given this file because other users can read its command line."""
    with tempfile.TemporaryDirectory(prefix="ramcade-studio-") as folder:
        path = Path(folder, "open.html")
        path.touch(0o600)
        refresh = f'<meta http-equiv="refresh" content="0; url={url}">'
        path.write_text(f'<!doctype html>{refresh}<a href="{url}">Open the ramcade studio</a>', "utf-8")
        yield path


@contextmanager
def running(paths: list[str], port: int = 0) -> Iterator[str]:
    """Gives the page's address, with its token."""
    tabs, lock, token, stopped = _tabs(paths), threading.Lock(), secrets.token_urlsafe(24), threading.Event()
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise RamcadeError(f"Cannot listen on port {port}: {error}. Leave --port out for a free one.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    server = uvicorn.Server(uvicorn.Config(_app(tabs, lock, token, port), log_level="warning", ws="none"))

    def keep() -> None:
        with lock:
            for desk in tabs.desks:
                try:
                    desk.keep()
                except RamcadeError as error:
                    say(f"Warning: {error}")

    def keep_often() -> None:
        while not stopped.wait(AUTOSAVE_SECONDS):
            keep()

    threads = [threading.Thread(target=server.run, args=([listener],)), threading.Thread(target=keep_often)]
    for thread in threads:
        thread.start()
    try:
        yield f"http://{HOST}:{port}/#{token}"
    finally:
        server.should_exit = True
        stopped.set()
        keep()  # before the wait as well, which a second Ctrl-C cuts short
        for thread in threads:
            thread.join()
        keep()


def _tabs(paths: list[str]) -> Tabs:
    given = [Path(path).expanduser() for path in paths]
    folders = Folders([path if path.is_dir() else path.parent for path in given if path.exists()] or [Path()])
    desk = Desk(folders)
    for path in (path for path in given if not path.is_dir()):
        desk.open(folders.name(path.resolve()) if path.exists() else str(path))
    return Tabs(folders, desk)


def _app(tabs: Tabs, lock: threading.Lock, token: str, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None)
    hosts = {f"{HOST}:{port}", f"localhost:{port}"}

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site's page can send requests here, or give its own name this address, but cannot know the token."""
        host, length = request.headers.get("host"), request.headers.get("content-length", "")
        if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            response: Response = _refusal("The studio answers only its own page.", 403)
        elif request.method != "GET" and not secrets.compare_digest(
            request.headers.get("token", "").encode(), token.encode()
        ):
            response = _refusal("This page's token is wrong. Open the address that `ramcade studio` printed.", 403)
        elif request.method != "GET" and not (length.isdecimal() and int(length) <= MAX_REQUEST):
            response = _refusal(f"A request may have {MAX_REQUEST // 2**20} MiB.", 413)
        else:
            response = await proceed(request)
        response.headers.update(HEADERS)
        return response

    @app.post("/api/{name}")
    def call(name: str, arguments: Annotated[dict[str, Any], Body()], tab: Annotated[str, Header()] = "") -> Response:
        try:
            with lock:
                result = tabs.call(tab, name, arguments)
        except StaleTabError as error:
            return _refusal(str(error), 409)
        except RamcadeError as error:
            return _refusal(str(error), 400)
        except ValidationError as error:
            first = error.errors()[0]
            return _refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 400)
        return (
            Response(result.data, media_type="application/octet-stream")
            if isinstance(result, View)
            else JSONResponse(result)
        )

    @app.get("/{name:path}")
    def file(name: str) -> Response:
        path = {path.name: path for path in PAGE.iterdir() if path.suffix in TYPES}.get(name or "index.html")
        return Response(path.read_bytes(), media_type=TYPES[path.suffix]) if path else _refusal("No such page.", 404)

    return app


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
