"""A short audit of a session's reward, in the background."""

import threading
from concurrent.futures import Future

from ramcade.audits.audit import audit
from ramcade.audits.findings import Audit
from ramcade.errors import RamcadeError
from ramcade.studio.adapters import Json
from ramcade.studio.session import Session
from ramcade.studio.timeline import Timeline

AUDIT_STEPS = 12_000


class Auditing:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._audit: Future[Audit] | None = None

    def start_audit(self) -> None:
        """Start to audit the current game file. The user's own play is examined too."""
        if self._audit and not self._audit.done():
            raise RamcadeError("An audit is already under way.")
        timeline, config = self._session.timeline, self._session.current_task().config
        demos = [timeline.recording()] if timeline.length else []
        result = Future[Audit]()

        def run_audit() -> None:
            try:
                result.set_result(audit(config, steps=AUDIT_STEPS, demos=demos, quiet=True))
            except Exception as error:
                result.set_exception(error)

        self._audit = result
        threading.Thread(target=run_audit, daemon=True).start()

    def findings(self) -> Json | None:
        """Return the audit's findings and notes, or None while it is still running."""
        if self._audit is None:
            return {"findings": [], "notes": ["The game that was being audited is no longer open."]}
        if not self._audit.done():
            return None
        result = self._audit.result()
        findings = [
            {"kind": each.kind, "term": each.term, "message": each.message, "suggestion": each.suggestion}
            for each in result.findings
        ]
        return {"findings": findings, "notes": result.notes}

    def show_finding(self, number: int) -> Json | None:
        """Open a finding's recording at its last frame."""
        findings = self._audit.result().findings if self._audit and self._audit.done() else []
        if number not in range(len(findings)):
            raise RamcadeError("There is no such finding. Run the audit again.")
        timeline = Timeline.from_recording(findings[number].recording)
        timeline.seek(timeline.length)
        return self._session.show(timeline)
