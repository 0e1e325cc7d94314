"""Costs that are negative log-likelihoods: noise models and priors."""
