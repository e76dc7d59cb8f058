"""The EnvState: what `get_state` returns, for `set_state` to go back to."""

from dataclasses import dataclass, field

from ramcade.tasks.config import TaskConfig
from ramcade.types import Arrays, Mask, Snapshots


@dataclass(frozen=True, eq=False)
class EnvState:
    """A copy of the episodes under way in some envs. It is valid in this process, for any env made with the same game
    and options."""

    config: TaskConfig = field(repr=False)
    contents: Snapshots | Arrays = field(repr=False)
    """Snapshots if the game has them, and otherwise what a checkpoint would hold."""
    ended: Mask = field(repr=False)
    """For each env, whether its episode had ended."""
