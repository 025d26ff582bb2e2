"""Searches of the model space: choice of method, tasks, merging and convergence."""
