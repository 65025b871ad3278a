"""Where training data comes from. Batch number n of a source is always the same, given its seed."""
