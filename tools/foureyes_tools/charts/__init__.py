"""Reading a chart out of a result's rows. No number comes from anywhere else, and none is added up or averaged."""

from foureyes_tools.charts.plotting import PART_LABELS, Chart, plot, suggested
from foureyes_tools.charts.shapes import NoChart, Series, measured_columns

__all__ = ["PART_LABELS", "Chart", "NoChart", "Series", "measured_columns", "plot", "suggested"]
