"""Ops, their gradients, and the passes that every back end shares."""
