"""Samples the posterior of a fit by Markov chains."""
