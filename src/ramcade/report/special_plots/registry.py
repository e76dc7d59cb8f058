"""The special plots, which a report shows after the returns in evaluation. To add one, add a line here."""

from collections.abc import Callable

from ramcade.report.figures import Plot
from ramcade.report.model import Section
from ramcade.report.special_plots import frozen_lake, item_tree

SPECIAL_PLOTS: tuple[Callable[[Section], Plot | None], ...] = (item_tree.plot, frozen_lake.plot)
"""Each returns None for a section to which it does not apply."""
SPECIAL_TABLE_NAMES = (item_tree.TABLE_NAME,)
"""The tables that those plots may come with. A report checks that it may write their files before it begins."""
