"""The web server. It listens on loopback, and accepts requests from the studio's own page only."""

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

from ramcade.errors import RamcadeError, choose
from ramcade.interrupts import terminating_as_interrupt
from ramcade.jit import compiling
from ramcade.log import say
from ramcade.studio.document import playable_library
from ramcade.studio.folders import Folders, enclosing_run, kind_of_file, working_folder
from ramcade.studio.tabs import StaleTabError, Tabs
from ramcade.studio.views import Binary
from ramcade.studio.workspace import MAX_ROM_BYTES

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = MAX_ROM_BYTES * 3 // 2
"""A ROM is sent in Base64."""
AUTOSAVE_SECONDS = 2
PAGE = Path(__file__).parent / "page"
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(paths: list[str], port: int = 0, browse: bool = True) -> str:
    """Serve until Ctrl-C or SIGTERM, and return the address without its token. `_open_paths` explains `paths`."""
    with (
        terminating_as_interrupt(),
        running(paths, port) as url,
        _redirect_file(url) as redirect,
        suppress(KeyboardInterrupt),
    ):
        say(f"The studio is at {url}\nKeep that address to yourself. Ctrl-C stops it.")
        if browse:
            webbrowser.open(redirect.as_uri())
        while not threading.Event().wait(1):  # On Windows, a wait with no timeout cannot be interrupted.
            pass
    return url.partition("#")[0]


@contextmanager
def _redirect_file(url: str) -> Iterator[Path]:
    """Yield a page that redirects to `url` and that only this user can read.

    The browser is given this file in place of the token, because other users can read its command line.
    """
    with tempfile.TemporaryDirectory(prefix="ramcade-studio-") as folder:
        path = Path(folder, "open.html")
        path.touch(0o600)
        refresh = f'<meta http-equiv="refresh" content="0; url={url}">'
        path.write_text(f'<!doctype html>{refresh}<a href="{url}">Open the ramcade studio</a>', "utf-8")
        yield path


@contextmanager
def running(paths: list[str], port: int = 0) -> Iterator[str]:
    """Run the server in the background, and yield the page's address with its token."""
    tabs = _open_paths(paths)
    token = secrets.token_urlsafe(24)
    lock = threading.Lock()
    stopped = threading.Event()
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise RamcadeError(f"Cannot listen on port {port}: {error}. Leave --port out for a free one.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    server = uvicorn.Server(uvicorn.Config(_app(tabs, lock, token, port), log_level="warning", ws="none"))

    def autosave() -> None:
        with lock:
            for session in tabs.sessions:
                try:
                    session.autosave()
                except RamcadeError as error:
                    say(f"Warning: {error}")

    def autosave_periodically() -> None:
        while not stopped.wait(AUTOSAVE_SECONDS):
            autosave()

    threads = [threading.Thread(target=server.run, args=([listener],)), threading.Thread(target=autosave_periodically)]
    for thread in threads:
        thread.start()
    try:
        yield f"http://{HOST}:{port}/#{token}"
    finally:
        server.should_exit = True
        stopped.set()
        autosave()  # Save before waiting too, since a second Ctrl-C interrupts the wait.
        for thread in threads:
            thread.join()
        autosave()
        tabs.jobs.close()


def _open_paths(paths: list[str]) -> Tabs:
    """Return the tabs of a studio on these folders. The last game, ROM, recording or run among them opens first."""
    given = [Path(path).expanduser() for path in paths]
    existing = [path for path in given if path.exists()]
    folders = Folders([working_folder(path) for path in existing or [Path()]])
    first: dict[str, str] = {}
    for path in given:
        if not path.exists():
            if kind_of_file(path):
                raise RamcadeError(f"There is no file {path}. Check the path.")
            choose("game", str(path), dict.fromkeys(playable_library()))
            first = {"game": str(path)}
        elif run := enclosing_run(path.resolve()):
            first = {"run": folders.name(run)}
        elif not path.is_dir():
            if not (kind := kind_of_file(path)):
                raise RamcadeError(f"{path} is not a game file, a ROM or a recording. Give one of those, or a folder.")
            first = {kind: folders.name(path.resolve())}
    return Tabs(folders, first)


def _check_request(request: Request, token: str, port: int) -> Response | None:
    """Return an error response for a request that is too large or is not from the studio's page, or else None.

    Another site's page can send requests here, or point its own name at this address, but cannot know the token.
    """
    host = request.headers.get("host")
    origin = request.headers.get("origin", f"http://{host}")
    if host not in (f"{HOST}:{port}", f"localhost:{port}") or origin != f"http://{host}":
        return _error("The studio answers only its own page.", 403)
    if request.method == "GET":
        return None
    if not secrets.compare_digest(request.headers.get("token", "").encode(), token.encode()):
        return _error("This page's token is wrong. Open the address that `ramcade studio` printed.", 403)
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
        return _error(f"A request may have {MAX_REQUEST_BYTES // 2**20} MiB.", 413)
    return None


def _app(tabs: Tabs, lock: threading.Lock, token: str, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _check_request(request, token, port)
        if response is None:
            response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    @app.post("/api/compiling")
    def what_is_compiling() -> list[str]:
        """It takes no lock, so that it is answered while another request waits for the compiler."""
        return list(compiling)

    @app.post("/api/{name}")
    def call(name: str, arguments: Annotated[dict[str, Any], Body()], tab: Annotated[str, Header()] = "") -> Response:
        try:
            with lock:
                result = tabs.call(tab, name, arguments)
        except StaleTabError as error:
            return _error(str(error), 409)
        except RamcadeError as error:
            return _error(str(error), 400)
        except ValidationError as error:
            first = error.errors()[0]
            return _error(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 400)
        if isinstance(result, Binary):
            return Response(result.data, media_type="application/octet-stream")
        return JSONResponse(result)

    @app.get("/{name:path}")
    def static_file(name: str) -> Response:
        files = {path.name: path for path in PAGE.iterdir() if path.suffix in MEDIA_TYPES}
        path = files.get(name or "index.html")
        if path is None:
            return _error("No such page.", 404)
        return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix])

    return app


def _error(message: str, status: int) -> Response:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
