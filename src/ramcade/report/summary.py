"""A section's result in a few sentences, which claim no more than its seeds support."""

import math
from collections import defaultdict
from statistics import variance

from ramcade.report.model import Section, Variant
from ramcade.report.rules import TaskRules, differing_rules, return_scale
from ramcade.report.statistics import confidence_interval
from ramcade.report.tables import decimals_for

ENOUGH_SEEDS = 5
"""Fewer give a bootstrap interval that is too narrow."""
MAX_RANKINGS = 4


def summarise(section: Section) -> list[str]:
    """Return the sentences, of which the first can stand alone. Only returns on the same scale are ranked together."""
    by_scale: dict[TaskRules, list[Variant]] = defaultdict(list)
    for variant in section.ranked:
        by_scale[return_scale(variant.rules)].append(variant)
    sentences = []
    if len(by_scale) > 1:
        names = " and ".join(differing_rules(list(by_scale)))
        sentences.append(
            f"These differ in their {names}, so their returns are not ranked together. "
            "Compare each with its own random play, or by success and the game's score."
        )
    if len(by_scale) <= MAX_RANKINGS:
        for ranked in by_scale.values():
            sentences += _describe_ranking(section, ranked)
    return sentences


def _describe_ranking(section: Section, ranked: list[Variant]) -> list[str]:
    """Return sentences on the best variant, on the runner-up, and on whether their order is significant."""
    best = ranked[0]
    same_scale = [each for each in section.evaluated if return_scale(each.rules) == return_scale(best.rules)]
    decimals = decimals_for([variant.iqm_return for variant in same_scale])

    def format_return(variant: Variant) -> str:
        return f"{variant.iqm_return:z,.{decimals}f}"

    tied = [section.label(variant) for variant in ranked[1:] if format_return(variant) == format_return(best)]
    if len(ranked) == 1:
        verb = "had"
    elif not tied:
        verb = "did best, with"
    elif len(tied) == 1:
        verb = f"tied with {tied[0]} at"
    else:
        verb = f"tied with {len(tied)} others at"

    result = f"a return of {format_return(best)}"
    if (success_rate := section.success_rate(best, best.episodes)) is not None:
        result += f" and {success_rate:.0%} success"
    if baseline := section.random_baseline([best]):
        comparison = "against" if best.iqm_return > baseline.iqm_return else "no better than"
        result += f", {comparison} {format_return(baseline)} for random play"
    sentences = [f"In evaluation, {section.label(best)} {verb} {result}."]

    if len(ranked) > 1 and not tied:
        second = ranked[1]
        sentences.append(f"Next came {section.label(second)}, with {format_return(second)}.")
        if caveat := _significance_caveat(best, second):
            sentences.append(caveat)
    return sentences


def _significance_caveat(best: Variant, second: Variant) -> str | None:
    """Return a sentence that says why the order of two variants may be chance, or None if it is well supported."""
    seed_counts = [variant.num_seeds for variant in (best, second) if variant.num_seeds]
    if not seed_counts:
        return "These episodes do not tell the two apart." if _within_two_standard_errors(best, second) else None
    num_seeds = min(seed_counts)
    if num_seeds == 1:
        return "With one seed, their order may be luck."
    if confidence_interval(best.seed_means)[0] <= confidence_interval(second.seed_means)[1]:
        return "These seeds do not tell the two apart."
    if num_seeds < ENOUGH_SEEDS:
        return f"With only {num_seeds} seeds, their order may be luck."
    return None


def _within_two_standard_errors(best: Variant, second: Variant) -> bool:
    """Return whether the mean returns of two single policies are that close, or have too few episodes to tell."""
    samples = [variant.evaluations[0].returns for variant in (best, second)]
    if min(map(len, samples)) < 2:
        return True
    standard_error = math.sqrt(sum(variance(sample) / len(sample) for sample in samples))
    return best.iqm_return - second.iqm_return <= 2 * standard_error
