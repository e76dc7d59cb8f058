"""A section's result in a few sentences, which claim no more than its seeds can bear."""

from ramcade.report.sheets import decimals
from ramcade.report.statistics import interval
from ramcade.report.subjects import Arm, Section
from ramcade.report.tables import success

ENOUGH_SEEDS = 5
"""Fewer give a bootstrap interval that is too narrow."""


def verdict(section: Section) -> list[str]:
    """The first sentence can stand alone."""
    if not (ranked := section.ranked):
        return []
    best, random = ranked[0], section.baseline([ranked[0]])
    places = decimals([arm.merit for arm in section.evaluated])

    def merit(arm: Arm) -> str:
        return f"{arm.merit:z,.{places}f}"

    tied = [section.label(arm) for arm in ranked if merit(arm) == merit(best)]
    if len(ranked) == 1:
        claim = f"{tied[0]} had"
    elif len(tied) == 1:
        claim = f"{tied[0]} did best, with"
    else:
        claim = f"{tied[0]} tied with {tied[1] if len(tied) == 2 else f'{len(tied) - 1} others'} at"
    share = success(section, best.played)
    figures = f"a return of {merit(best)}" + ("" if share is None else f" and {share:.0%} success")
    if random:
        figures += f", {'against' if best.merit > random.merit else 'no better than'} {merit(random)} for random play"
    lines = [f"In evaluation, {claim} {figures}."]
    if len(tied) == 1 and len(ranked) > 1:
        lines += [f"Next came {section.label(ranked[1])}, with {merit(ranked[1])}.", *_doubts(best, ranked[1])]
    if len({arm.task.reward for arm in ranked}) > 1:
        lines.append("The rewards differ, so compare success and the game's score, and not the returns.")
    return lines


def _doubts(best: Arm, second: Arm) -> list[str]:
    seeds = min((len(arm.means) for arm in (best, second) if arm.subjects[0].run), default=None)
    if seeds is None:
        return []
    if seeds > 1 and interval(best.means)[0] <= interval(second.means)[1]:
        return ["These seeds do not tell the two apart."]
    if seeds < ENOUGH_SEEDS:
        return [f"With {'one seed' if seeds == 1 else f'only {seeds} seeds'}, their order may be luck."]
    return []
