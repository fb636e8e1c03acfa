"""The scales of the plots and of the heat map, which the page and the SVG charts share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isnan
from statistics import median

from mmmlu.reporting.tables import ReportTable, signed
from mmmlu.statistics import Estimate

_STEPS = (1, 2, 5, 10, 20, 25, 50)
_MOST_STEPS = 6
# An interval this wide, and over twice the usual, runs off the axis rather than squeeze the rest.
_VERY_WIDE = 0.6
_LEAST_HEAT_LIMIT = 10
# A few extreme cells should not make all the others pale.
_HEAT_QUANTILE = 0.95


@dataclass(frozen=True)
class PlotAxis:
    """The axis of a plot of accuracies or of differences. Ticks are in points."""

    ticks: range
    is_accuracy: bool = False

    def at(self, fraction: float) -> float:
        """A value's place, from 0 to 1. One that is off the axis stands at its end."""
        return min(max(self._position(fraction), 0), 1)

    def holds(self, *fractions: float) -> bool:
        return all(-1e-9 <= self._position(fraction) <= 1 + 1e-9 for fraction in fractions)

    def label(self, tick: int) -> str:
        return str(tick) if self.is_accuracy else signed(tick / 100, 0)

    def tone(self, estimate: Estimate) -> str:
        if self.is_accuracy:
            return "level"
        if not estimate.significant:
            return "unsure"
        return "loss" if estimate.value < 0 else "gain"

    def _position(self, fraction: float) -> float:
        return (100 * fraction - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def plot_axis(table: ReportTable) -> PlotAxis | None:
    """Accuracies span 0 to 100. Differences span their intervals and zero, in round steps."""
    if not (plots := table.plots):
        return None
    if table.marks:
        return PlotAxis(range(0, 101, 25), is_accuracy=True)
    widest = max(_VERY_WIDE, 2 * median(plot.high - plot.low for plot in plots))
    plots = [plot for plot in plots if plot.high - plot.low <= widest]
    low = 100 * min(0, *(plot.low for plot in plots))
    high = 100 * max(0, *(plot.high for plot in plots))
    step = next(s for s in _STEPS if ceil(high / s) - floor(low / s) <= _MOST_STEPS)
    return PlotAxis(range(floor(low / step) * step, ceil(high / step) * step + 1, step))


def heat_limit(tables: Sequence[ReportTable]) -> int:
    """The gap, in points, that gets the strongest colour. It is 0 where nothing is coloured."""
    cells = (cell for table in tables for row in table.rows for cell in row.figures.values())
    sizes = sorted(abs(cell.heat) for cell in cells if not isnan(cell.heat))
    if not sizes:
        return 0
    typical = 100 * sizes[int(_HEAT_QUANTILE * len(sizes))]
    return max(_LEAST_HEAT_LIMIT, 5 * ceil(typical / 5))


def heat_strength(heat: float, limit: int) -> float:
    return min(100 * abs(heat) / limit, 1)
