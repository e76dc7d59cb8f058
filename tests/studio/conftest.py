import shutil

import pytest

from ramcade.games.game import load_game

pytest.importorskip("fastapi")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def folder(tmp_path):
    """With a game file of the user's own."""
    (home := tmp_path / "work").mkdir()
    (home / "mine.toml").write_text("# Zoë's notes\n" + load_game("cavern").text, "utf-8")
    return home


@pytest.fixture
def url(folder):
    from ramcade.studio.server import running

    with running([str(folder)]) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=60_000)
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, url, request):
    """Fails if the page raises an error, or asks another host for anything."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(url.partition("#")[0]) or faults.append(sent.url))
    page.goto(url)
    yield page
    if not page.is_closed():
        page.screenshot(path=request.getfixturevalue("tmp_path") / "page.png")
        page.close()
    assert not faults
