"""The numbers of an evaluation, as a sweep keeps them in a run's folder and a report shows them."""

from statistics import fmean
from typing import TYPE_CHECKING, Literal, Self

from ramcade.errors import RamcadeError, check_format
from ramcade.files import MIB, read_json, write_bytes
from ramcade.models import Model
from ramcade.recordings import Outcome
from ramcade.runs.folder import Run

if TYPE_CHECKING:
    from ramcade.runs.evaluation import Evaluation

FORMAT = 1
RESULT = "evaluation.json"
MAX_EPISODES = 10_000


class Played(Model):
    start: str
    outcome: Outcome
    terms: dict[str, float]


class Result(Model):
    format: Literal[1] = 1
    steps: int = 0
    """How far the run had trained."""
    rule: str
    distinct_episodes: int
    episodes: list[Played]

    @classmethod
    def of(cls, evaluation: "Evaluation", steps: int = 0) -> Self:
        episodes = [Played(start=e.start, outcome=e.outcome, terms=e.terms) for e in evaluation.episodes]
        return cls(steps=steps, rule=evaluation.rule, distinct_episodes=evaluation.distinct_episodes, episodes=episodes)

    @classmethod
    def kept(cls, run: Run, episodes: int) -> Self | None:
        """The result in a run's folder, unless it is damaged, of another length, or older than the run's weights."""
        try:
            data = read_json(run.path / RESULT, "result", 64 * MIB)
        except RamcadeError:
            return None
        check_format(str(run.path / RESULT), data.get("format") if isinstance(data, dict) else None, FORMAT)
        try:
            result = cls.parse(data, "")
        except RamcadeError:
            return None
        return result if (result.steps, len(result.episodes)) == (run.steps, episodes) else None

    def keep(self, run: Run) -> None:
        write_bytes(run.path / RESULT, self.model_dump_json().encode())

    @property
    def returns(self) -> list[float]:
        return [episode.outcome.total_reward for episode in self.episodes]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)

    @property
    def judged(self) -> bool:
        """Whether the game said of any episode that it went well or badly. If not, the success rate means nothing."""
        return any(episode.outcome.success or episode.outcome.ending == "failure" for episode in self.episodes)

    @property
    def success_rate(self) -> float:
        return fmean(episode.outcome.success for episode in self.episodes)
