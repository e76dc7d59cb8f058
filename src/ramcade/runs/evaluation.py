"""The Evaluation: the episodes that a player played, their statistics, and their stored form."""

import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import Field

from ramcade.config import Model
from ramcade.envs.timestep import Episode
from ramcade.errors import RamcadeError, check_format
from ramcade.files import MIB, read_json, write_bytes
from ramcade.runs.run import Run
from ramcade.runs.trace import Trace
from ramcade.tasks.recording import Outcome, Recording

FORMAT = 1
EVALUATION = "evaluation.json"
MAX_STORED_EPISODES = 10_000


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. One that was loaded from a run's folder has no recordings or traces."""

    episodes: list[Episode]
    rule: str
    """How actions were picked: `greedy`, `sampled`, `scripted`, or `own` for a user's policy."""
    has_success: bool
    """Whether the game defines success. If not, `success_rate` is 0 and means nothing."""
    distinct_episodes: int
    """How many of the episodes differ in their start, their inputs or their outcome."""
    traces: list[Trace] = field(default_factory=list)
    """Each episode's steps, if they were asked for."""
    baseline: "Evaluation | None" = None
    """Random play under the same rules, if it was asked for."""

    @classmethod
    def of(cls, episodes: list[Episode], rule: str, has_success: bool, traces: list[Trace] | None = None) -> Self:
        distinct = {(each.start, each.outcome, *(each.recording.inputs if each.recording else ())) for each in episodes}
        return cls(episodes, rule, has_success, len(distinct), traces or [])

    @property
    def returns(self) -> list[float]:
        return [episode.outcome.total_reward for episode in self.episodes]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)

    @property
    def success_rate(self) -> float:
        return fmean(episode.outcome.success for episode in self.episodes)

    @property
    def scores(self) -> list[float]:
        """The game's own scores, if it has any."""
        return [episode.outcome.score for episode in self.episodes if episode.outcome.score is not None]

    @property
    def mean_score(self) -> float | None:
        return fmean(self.scores) if self.scores else None

    @property
    def recordings(self) -> list[Recording]:
        return [episode.recording for episode in self.episodes if episode.recording]

    @property
    def best(self) -> Recording:
        """The recording of the successful episode with the highest return or, failing one, of any with the highest."""
        episode = max(self.episodes, key=lambda each: (each.outcome.success, each.outcome.total_reward))
        if episode.recording is None:
            raise RamcadeError("A stored evaluation has no recordings. Evaluate the policy again.")
        return episode.recording

    @property
    def by_start(self) -> dict[str, "Evaluation"]:
        """The episodes of each start, as an evaluation of their own."""
        groups: dict[str, list[Episode]] = {}
        for episode in self.episodes:
            groups.setdefault(episode.start, []).append(episode)
        return {start: Evaluation.of(episodes, self.rule, self.has_success) for start, episodes in groups.items()}

    def summary(self) -> dict[str, Any]:
        """Return the statistics as JSON values."""
        names = "rule", "returns", "mean_return", "has_success", "success_rate", "scores", "mean_score"
        summary = {name: getattr(self, name) for name in (*names, "distinct_episodes")}
        summary["endings"] = dict(Counter(episode.outcome.ending for episode in self.episodes))
        if len(by_start := self.by_start) > 1:
            summary["by_start"] = {start: each.summary() for start, each in by_start.items()}
        if self.baseline:
            summary["baseline"] = self.baseline.summary()
        if self.traces:
            summary["trace"] = [trace.rows() for trace in self.traces]
        return summary

    def __repr__(self) -> str:
        parts = [f"{100 * self.success_rate:.3g}% success"] if self.has_success else []
        parts.append(f"mean return {self.mean_return:,.2f}")
        if self.mean_score is not None:
            parts.append(f"mean score {self.mean_score:,.0f}")
        count = len(self.episodes)
        played = "1 episode" if count == 1 else f"{count:,} episodes, {self.distinct_episodes:,} distinct"
        return f"{', '.join(parts)} ({played}, {self.rule} actions)"

    def without_recordings(self) -> Self:
        """Return the statistics alone, which take little memory."""
        return replace(self, episodes=[replace(each, recording=None) for each in self.episodes], traces=[])

    def save(self, run: Run) -> None:
        """Store it in the folder of the run whose best policy played it."""
        stored = _StoredEvaluation(
            steps=run.steps,
            rule=self.rule,
            has_success=self.has_success,
            distinct_episodes=self.distinct_episodes,
            game_crc32=_game_checksum(run),
            episodes=[
                _StoredEpisode(seed=e.seed, start=e.start, outcome=e.outcome, terms=e.terms) for e in self.episodes
            ],
        )
        write_bytes(run.path / EVALUATION, stored.model_dump_json().encode())

    @classmethod
    def load(cls, run: Run, num_episodes: int | None = None) -> Self | None:
        """Return the one in a run's folder, unless it is missing, damaged or out of date.

        If `num_episodes` is given, one of another length counts as missing.
        """
        try:
            data = read_json(run.path / EVALUATION, "evaluation", 64 * MIB)
        except RamcadeError:
            return None
        check_format(str(run.path / EVALUATION), data.get("format") if isinstance(data, dict) else None, FORMAT)
        try:
            stored = _StoredEvaluation.parse(data, "")
        except RamcadeError:
            return None
        is_current = stored.steps == run.steps and stored.game_crc32 in (None, _game_checksum(run))
        if not is_current or num_episodes not in (None, len(stored.episodes)):
            return None
        episodes = [Episode(each.seed, each.start, each.outcome, each.terms, None) for each in stored.episodes]
        has_success = stored.has_success
        if has_success is None:  # The first release did not store it.
            has_success = (
                any(each.outcome.ending in ("success", "failure") for each in episodes) or run.task.has_success
            )
        return cls(episodes, stored.rule, has_success, stored.distinct_episodes)


class _StoredEpisode(Model):
    seed: int = 0
    start: str
    outcome: Outcome
    terms: dict[str, float]


class _StoredEvaluation(Model):
    format: Literal[1] = 1
    steps: int = 0
    """How far the run had trained."""
    rule: str
    has_success: bool | None = None
    distinct_episodes: int
    game_crc32: int | None = None
    episodes: list[_StoredEpisode] = Field(min_length=1)


def _game_checksum(run: Run) -> int:
    return zlib.crc32((run.config.task.source or "").encode())
