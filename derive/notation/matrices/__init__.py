"""Reading and writing formulas on vectors and matrices, with their shapes checked."""
