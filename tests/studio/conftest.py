import shutil

import pytest

from ramcade.games.game import load_game

pytest.importorskip("fastapi")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def folder(tmp_path):
    """Return a folder with a game file of the user's own."""
    home = tmp_path / "work"
    home.mkdir()
    (home / "mine.toml").write_text("# Zoë's notes\n" + load_game("cavern").text, "utf-8")
    return home


@pytest.fixture
def url(folder):
    from ramcade.studio.jobs import Job
    from ramcade.studio.server import running

    with running([str(folder)]) as address:
        yield address
    for job_folder in folder.glob("runs/*/.job"):  # Training outlives the server.
        Job(job_folder).stop()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=60_000)
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def new_tab(browser, url, tmp_path):
    """Yield a function that opens a tab. Fail if a tab raises an error, or asks another host for anything."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    faults = []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("request", lambda sent: sent.url.startswith(url.partition("#")[0]) or faults.append(sent.url))

    def open_tab():
        tab = context.new_page()
        tab.goto(url)
        tab.locator("#game option").first.wait_for(state="attached")
        tab.locator("#busy").wait_for(state="hidden")
        return tab

    yield open_tab
    for number, tab in enumerate(context.pages):
        tab.screenshot(path=tmp_path / f"tab-{number}.png")
    context.close()
    assert not faults


@pytest.fixture
def page(new_tab):
    return new_tab()
