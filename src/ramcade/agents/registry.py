"""The agents, by name. Listing them imports none, so that `--help` need not wait for torch."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ramcade.agents.base import Agent


@dataclass(frozen=True)
class AgentEntry:
    entry_point: str
    """The agent's module in this package, and its class."""
    family: str
    """Presets give settings under this name, as well as under the agent's own."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """The settings that make this agent a variant of its family."""

    def load(self) -> "type[Agent]":
        """Import the agent's class."""
        agent: type[Agent] = resolve_name(f"{__package__}.{self.entry_point}")
        return agent


AGENTS = {
    "ppo": AgentEntry("ppo:PPO", "ppo"),
    "a2c": AgentEntry("a2c:A2C", "a2c"),
    "dqn": AgentEntry("dqn:DQN", "dqn", {"double": False, "dueling": False}),
    "double-dqn": AgentEntry("dqn:DQN", "dqn", {"double": True, "dueling": False}),
    "dueling-dqn": AgentEntry("dqn:DQN", "dqn", {"double": False, "dueling": True}),
    "dueling-double-dqn": AgentEntry("dqn:DQN", "dqn", {"double": True, "dueling": True}),
    "bc": AgentEntry("bc:BC", "bc"),
    "predqn": AgentEntry("dqfd:DQfD", "dqn"),
    "q-learning": AgentEntry("tabular:QLearning", "tabular"),
    "sarsa": AgentEntry("tabular:Sarsa", "tabular"),
    "monte-carlo": AgentEntry("tabular:MonteCarlo", "tabular"),
    "value-iteration": AgentEntry("planning:ValueIteration", "planners"),
    "policy-iteration": AgentEntry("planning:PolicyIteration", "planners"),
    "random": AgentEntry("random:Random", "random"),
}
