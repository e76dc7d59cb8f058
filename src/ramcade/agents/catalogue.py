"""The agents, by name."""

from dataclasses import dataclass, field
from typing import Any

from ramcade.agents.base import Agent
from ramcade.agents.ppo import PPO
from ramcade.agents.random import Random


@dataclass(frozen=True)
class Entry:
    agent: type[Agent]
    family: str
    """Presets give settings under this name, as well as under the agent's own."""
    switches: dict[str, Any] = field(default_factory=dict)
    """The settings that make this agent a variant of its family."""


AGENTS = {
    "ppo": Entry(PPO, "ppo"),
    "random": Entry(Random, "random"),
}
