"""Pruning: which weights and channels go, and the refit of those that stay."""
