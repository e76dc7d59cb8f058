"""What the page is sent about a frame."""

import json
import math
from typing import Any, NamedTuple

from ramcade.consoles.base import SAMPLE_RATE
from ramcade.studio.adapters import Json
from ramcade.studio.timeline import Timeline
from ramcade.types import Samples


class Binary(NamedTuple):
    """A request's result that is sent as it is, and not as JSON."""

    data: bytes


def frame_view(
    timeline: Timeline, recording: str | None, policy_outputs: Json | None = None, sound: Samples | None = None
) -> Binary:
    """Return the current frame, whose episode is kept in the file `recording`.

    It is the length of a JSON header in four big-endian bytes, the header, the picture as RGB, the RAM regions, and
    the sound as 16-bit samples.
    """
    backend, end = timeline.envs.backend, timeline.end
    picture = backend.render(0)
    height, width, _ = picture.shape
    regions = timeline.adapter.ram_regions()
    term_totals = zip(backend.reward_terms, timeline.term_totals, strict=True)
    header = {
        "frame": timeline.frame,
        "length": timeline.length,
        "recording": recording,
        "size": (width, height),
        "regions": [(address, len(contents)) for address, contents in regions],
        "sample_rate": SAMPLE_RATE,
        "variables": [(name, _json_number(values[0])) for name, values in backend.variables().items()],
        "terms": [(name, _json_number(total)) for name, total in term_totals],
        "end": {"frame": end.frame, "ending": end.outcome.ending} if end else None,
        "drifted_at": timeline.drifted_at,
        "agent": policy_outputs,
    }
    encoded = json.dumps(header).encode()
    ram = b"".join(contents.tobytes() for _, contents in regions)
    samples = b"" if sound is None else sound.tobytes()
    return Binary(len(encoded).to_bytes(4) + encoded + picture.tobytes() + ram + samples)


def _json_number(number: Any) -> float | None:
    """Return a number as a float, or None if it is NaN or infinite, which JSON cannot hold."""
    return float(number) if math.isfinite(number) else None
