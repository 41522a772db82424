"""What a chart is, and the two ways to draw one.

A chart is data: panels (`chart`) of marks (`marks`) against axes (`axes`). It has no sizes but
a height, and no ticks. `svg` sets a panel on the page, and `png` draws a whole chart as an image.
Neither knows any particular chart: those are in `regx.output.figures`.
"""
