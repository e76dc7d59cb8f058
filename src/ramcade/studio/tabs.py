"""Routes each browser tab's requests to its session, and refuses those of a tab that is out of date."""

from dataclasses import dataclass
from typing import Any

from pydantic import validate_call

from ramcade.errors import RamcadeError, choose
from ramcade.studio.folders import Folders
from ramcade.studio.session import Session

MAX_SESSIONS = 8
"""The server cannot tell that a tab has closed, so past this number it closes the least recently used session."""
REQUESTS = {
    name: validate_call(method)
    for name, method in vars(Session).items()
    if not name.startswith("_") and name not in ("autosave", "close")
}
LISTING_REQUESTS = ("contents", "runs", "curve")
"""These only read the folders."""
OPENING_REQUESTS = ("open", "replay", "watch")
"""These name what they open, and so do not depend on what the tab shows."""
ALLOWED_WHEN_STALE = ("describe", "findings", *OPENING_REQUESTS)


class StaleTabError(RamcadeError):
    """The tab shows something that has since changed."""


@dataclass
class Tab:
    session: Session
    revision: int = 0
    """The session's revision when this tab was last brought up to date."""


class Tabs:
    """A new tab joins the session that was used last. It gets a session of its own when it opens something."""

    def __init__(self, folders: Folders, session: Session) -> None:
        self._folders = folders
        self._tabs: dict[str, Tab] = {}
        self.sessions = [session]
        """The most recently used is last."""

    def call(self, tab_id: str, name: str, arguments: dict[str, Any]) -> Any:
        """Run a tab's request on its session, and return the result."""
        request = choose("request", name, REQUESTS)
        if name in LISTING_REQUESTS:
            return request(self.sessions[-1], **arguments)
        tab = self._tabs.setdefault(tab_id, Tab(self.sessions[-1]))
        if name in OPENING_REQUESTS and self._shares_session(tab):
            session = Session(self._folders)
            result = request(session, **arguments)
            self._tabs[tab_id] = Tab(session, session.revision)
            self._mark_used(session)
            return result
        if tab.revision != tab.session.revision and name not in ALLOWED_WHEN_STALE:
            raise StaleTabError("Another tab has changed what was open here, so nothing was done. Check and try again.")
        self._mark_used(tab.session)
        revision_before = tab.session.revision
        try:
            return request(tab.session, **arguments)
        finally:
            if name == "describe" or tab.session.revision != revision_before:
                tab.revision = tab.session.revision

    def _shares_session(self, tab: Tab) -> bool:
        return any(other.session is tab.session for other in self._tabs.values() if other is not tab)

    def _mark_used(self, session: Session) -> None:
        """Make a session the most recently used, and close the least recently used if there are too many."""
        if session in self.sessions:
            self.sessions.remove(session)
        self.sessions.append(session)
        if len(self.sessions) > MAX_SESSIONS:
            self.sessions[0].close()  # If its autosave fails, it stays open.
            oldest = self.sessions.pop(0)
            self._tabs = {tab_id: tab for tab_id, tab in self._tabs.items() if tab.session is not oldest}
