"""A section's result in a few sentences, which claim no more than its seeds can bear."""

import math
from collections import defaultdict
from statistics import variance

from ramcade.report.rules import Rules, differences, scale_of
from ramcade.report.sheets import decimals
from ramcade.report.statistics import interval
from ramcade.report.subjects import Arm, Section
from ramcade.report.tables import success

ENOUGH_SEEDS = 5
"""Fewer give a bootstrap interval that is too narrow."""
MAX_RANKINGS = 4


def verdict(section: Section) -> list[str]:
    """Return the sentences, of which the first can stand alone. Only returns on the same scale are ranked."""
    groups: dict[Rules, list[Arm]] = defaultdict(list)
    for arm in section.ranked:
        groups[scale_of(arm.rules)].append(arm)
    lines = []
    if len(groups) > 1:
        parts = " and ".join(differences(list(groups)))
        lines.append(
            f"These differ in their {parts}, so their returns are not ranked together. "
            "Compare each with its own random play, or by success and the game's score."
        )
    for ranked in groups.values() if len(groups) <= MAX_RANKINGS else ():
        lines += _ranking(section, ranked)
    return lines


def _ranking(section: Section, ranked: list[Arm]) -> list[str]:
    best, random = ranked[0], section.baseline([ranked[0]])
    places = decimals([arm.merit for arm in section.evaluated if scale_of(arm.rules) == scale_of(best.rules)])

    def merit(arm: Arm) -> str:
        return f"{arm.merit:z,.{places}f}"

    tied = [section.label(arm) for arm in ranked if merit(arm) == merit(best)]
    if len(ranked) == 1:
        claim = f"{tied[0]} had"
    elif len(tied) == 1:
        claim = f"{tied[0]} did best, with"
    else:
        claim = f"{tied[0]} tied with {tied[1] if len(tied) == 2 else f'{len(tied) - 1} others'} at"
    share = success(section, best, best.played)
    figures = f"a return of {merit(best)}" + ("" if share is None else f" and {share:.0%} success")
    if random:
        figures += f", {'against' if best.merit > random.merit else 'no better than'} {merit(random)} for random play"
    lines = [f"In evaluation, {claim} {figures}."]
    if len(tied) == 1 and len(ranked) > 1:
        lines += [f"Next came {section.label(ranked[1])}, with {merit(ranked[1])}.", *_doubts(best, ranked[1])]
    return lines


def _doubts(best: Arm, second: Arm) -> list[str]:
    counts = [len(arm.means) for arm in (best, second) if arm.kind == "trained" or len(arm.means) > 1]
    if not counts:
        return ["These episodes do not tell the two apart."] if _within_noise(best, second) else []
    seeds = min(counts)
    if seeds > 1 and interval(best.means)[0] <= interval(second.means)[1]:
        return ["These seeds do not tell the two apart."]
    if seeds < ENOUGH_SEEDS:
        return [f"With {'one seed' if seeds == 1 else f'only {seeds} seeds'}, their order may be luck."]
    return []


def _within_noise(best: Arm, second: Arm) -> bool:
    """Return whether the means of two single policies are within two standard errors of each other."""
    samples = [arm.results[0].returns for arm in (best, second)]
    if min(map(len, samples)) < 2:
        return True
    return best.merit - second.merit <= 2 * math.sqrt(sum(variance(sample) / len(sample) for sample in samples))
