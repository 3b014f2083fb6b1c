"""Each figure, described once as a `marks.Chart`, and the two renderers of a chart."""
