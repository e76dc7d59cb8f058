"""The agents, by name. Listing them imports none, so that `--help` need not wait for torch."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ramcade.agents.base import Agent


@dataclass(frozen=True)
class Entry:
    home: str
    """The agent's module in this package, and its class."""
    family: str
    """Presets give settings under this name, as well as under the agent's own."""
    switches: dict[str, Any] = field(default_factory=dict)
    """The settings that make this agent a variant of its family."""

    @property
    def agent(self) -> "type[Agent]":
        agent: type[Agent] = resolve_name(f"{__package__}.{self.home}")
        return agent


AGENTS = {
    "ppo": Entry("ppo:PPO", "ppo"),
    "a2c": Entry("a2c:A2C", "a2c"),
    "dqn": Entry("dqn:DQN", "dqn", {"double": False, "dueling": False}),
    "double-dqn": Entry("dqn:DQN", "dqn", {"double": True, "dueling": False}),
    "dueling-dqn": Entry("dqn:DQN", "dqn", {"double": False, "dueling": True}),
    "dueling-double-dqn": Entry("dqn:DQN", "dqn", {"double": True, "dueling": True}),
    "bc": Entry("bc:BC", "bc"),
    "predqn": Entry("predqn:PreDQN", "dqn"),
    "q-learning": Entry("tabular:QLearning", "tabular"),
    "sarsa": Entry("tabular:Sarsa", "tabular"),
    "monte-carlo": Entry("tabular:MonteCarlo", "tabular"),
    "value-iteration": Entry("planners:ValueIteration", "planners"),
    "policy-iteration": Entry("planners:PolicyIteration", "planners"),
    "random": Entry("random:Random", "random"),
}
