"""Routes each browser tab's requests to its session, and refuses those of a tab that is out of date."""

from dataclasses import dataclass
from typing import Any

from pydantic import validate_call

from ramcade.errors import RamcadeError, choose
from ramcade.studio.auditing import Auditing
from ramcade.studio.drafting import Drafting
from ramcade.studio.folders import Folders
from ramcade.studio.jobs import TemporaryJobs
from ramcade.studio.learning import Learning
from ramcade.studio.runs import Runs
from ramcade.studio.search import Search
from ramcade.studio.session import Session
from ramcade.studio.workspace import Workspace

MAX_SESSIONS = 8
"""The server cannot tell that a tab has closed, so past this number it closes the least recently used session."""
_METHODS: dict[type, str] = {
    Workspace: "first_to_open contents add_rom game_for_rom job_status stop_job",
    Runs: "runs curve stop resume policy_file start_video video_file",
    Session: "describe refresh open restart choose_reward replay play seek save_game apply_game name_variable "
    "set_failure watch saliency",
    Learning: "save_demonstration save_start count_demonstrations train",
    Search: "search_results search_number search_flag undo_search new_search",
    Auditing: "start_audit findings show_finding",
    Drafting: "evidence contact_sheet add_hint remove_hint redraft",
}
REQUESTS = {
    name: (handler, validate_call(getattr(handler, name)))
    for handler, names in _METHODS.items()
    for name in names.split()
}
"""All that the page can call: each request's class and method."""
OPENING_REQUESTS = ("open", "replay", "watch")
"""These name what they open, and so do not depend on what the tab shows."""
CATCHING_UP_REQUESTS = ("describe", "refresh")
ALLOWED_WHEN_STALE = ("findings", *CATCHING_UP_REQUESTS, *OPENING_REQUESTS)


class StaleTabError(RamcadeError):
    """The tab shows something that has since changed."""


@dataclass
class Tab:
    session: Session
    revision: int = 0
    """The session's revision when this tab was last brought up to date."""


class Tabs:
    """A new tab joins the session that was used last. It gets a session of its own when it opens something."""

    def __init__(self, folders: Folders, first_to_open: dict[str, str]) -> None:
        self._folders = folders
        self.jobs = TemporaryJobs()
        self._shared_handlers = _by_type(Workspace(folders, self.jobs, first_to_open), Runs(folders, self.jobs))
        self._tabs: dict[str, Tab] = {}
        self.sessions: dict[Session, dict[type, Any]] = {}
        """Each session's handlers. The most recently used is last."""
        self._mark_used(Session(folders))

    def call(self, tab_id: str, name: str, arguments: dict[str, Any]) -> Any:
        """Run a tab's request, and return the result."""
        handler, request = choose("request", name, REQUESTS)
        if handler in self._shared_handlers:
            return request(self._shared_handlers[handler], **arguments)
        tab = self._tabs.setdefault(tab_id, Tab(next(reversed(self.sessions))))
        if name in OPENING_REQUESTS and self._shares_session(tab):
            session = Session(self._folders)
            result = request(session, **arguments)
            if session.revision:
                self._tabs[tab_id] = Tab(session, session.revision)
                self._mark_used(session)
            return result
        if tab.revision != tab.session.revision and name not in ALLOWED_WHEN_STALE:
            raise StaleTabError("Another tab has changed what was open here, so nothing was done. Check and try again.")
        self._mark_used(tab.session)
        revision_before = tab.session.revision
        try:
            return request(self.sessions[tab.session][handler], **arguments)
        finally:
            if name in CATCHING_UP_REQUESTS or tab.session.revision != revision_before:
                tab.revision = tab.session.revision

    def _shares_session(self, tab: Tab) -> bool:
        return any(other.session is tab.session for other in self._tabs.values() if other is not tab)

    def _mark_used(self, session: Session) -> None:
        """Make a session the most recently used, and close the least recently used if there are too many."""
        self.sessions[session] = self.sessions.pop(session, {}) or _by_type(
            session, Learning(session), Search(session), Auditing(session), Drafting(session, self.jobs)
        )
        if len(self.sessions) > MAX_SESSIONS:
            oldest = next(iter(self.sessions))
            oldest.close()  # If its autosave fails, it stays open.
            del self.sessions[oldest]
            self._tabs = {tab_id: tab for tab_id, tab in self._tabs.items() if tab.session is not oldest}


def _by_type(*handlers: Any) -> dict[type, Any]:
    return {type(handler): handler for handler in handlers}
