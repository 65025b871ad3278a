"""`caffepy prune`: its files, its measurements and its report. The pruning itself is in `caffepy.prune`."""
