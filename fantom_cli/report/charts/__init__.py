"""The charts of the page, as figures for plotly.js."""
