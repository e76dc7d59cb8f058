"""Gives each browser tab its own open game, and refuses a request from a tab that is out of date."""

from dataclasses import dataclass
from typing import Any

from pydantic import validate_call

from ramcade.errors import RamcadeError, choose
from ramcade.studio.desk import Desk
from ramcade.studio.folders import Folders

MAX_DESKS = 8
"""The server cannot tell that a tab has closed, so past this number it closes the desk that was used least recently."""
REQUESTS = {name: validate_call(method) for name, method in vars(Desk).items() if name[0] != "_" and name != "close"}
LISTING = ("contents", "runs", "curve")
"""Requests that only read the folders."""
OPENING = ("open", "replay", "watch")
"""Requests that name what they open, and so do not depend on what the tab shows."""


class StaleTabError(RamcadeError):
    """The tab shows something that has since changed."""


@dataclass
class Tab:
    desk: Desk
    revision: int = 0
    """The desk's revision when this tab was last answered."""


class Tabs:
    """A new tab continues at the desk that was used last. It moves to a desk of its own when it opens something."""

    def __init__(self, folders: Folders, desk: Desk) -> None:
        self._folders = folders
        self._tabs: dict[str, Tab] = {}
        self.desks = [desk]
        """The most recently used is last."""

    def call(self, tab_id: str, name: str, arguments: dict[str, Any]) -> Any:
        """Run a tab's request on its desk, and return the result."""
        request = choose("request", name, REQUESTS)
        if name in LISTING:
            return request(self.desks[-1], **arguments)
        tab = self._tabs.setdefault(tab_id, Tab(self.desks[-1]))
        if name in OPENING and any(other.desk is tab.desk for other in self._tabs.values() if other is not tab):
            desk = Desk(self._folders)
            result = request(desk, **arguments)
            self._tabs[tab_id] = Tab(desk, desk.revision)
            self._use(desk)
            return result
        if tab.revision != tab.desk.revision and name not in ("session", "findings", *OPENING):
            raise StaleTabError("Another tab has changed what was open here, so nothing was done. Check and try again.")
        self._use(tab.desk)
        before = tab.desk.revision
        try:
            return request(tab.desk, **arguments)
        finally:
            if name == "session" or tab.desk.revision != before:
                tab.revision = tab.desk.revision

    def _use(self, desk: Desk) -> None:
        self.desks = [*(other for other in self.desks if other is not desk), desk]
        if len(self.desks) > MAX_DESKS:
            self.desks[0].close()
            oldest = self.desks.pop(0)
            self._tabs = {tab_id: tab for tab_id, tab in self._tabs.items() if tab.desk is not oldest}
