"""A worked solution as terminal text, LaTeX, Markdown or JSON."""
