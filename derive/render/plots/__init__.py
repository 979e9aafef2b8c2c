"""A picture as a Matplotlib figure. Only this package imports Matplotlib."""
