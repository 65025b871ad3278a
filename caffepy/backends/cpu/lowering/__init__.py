"""From ops to launches: layouts, packings, tiles and the split into items."""
