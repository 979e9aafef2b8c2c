"""Questions about a sample: its likelihood, estimates, Fisher information and posteriors."""
