"""The figures as HTML and SVG: the templates, charts and style that the dashboard and replay's report share."""
