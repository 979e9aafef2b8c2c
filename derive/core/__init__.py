"""Expression nodes, what is known about symbols, and the records of a worked solution."""
