"""What every layer shares: errors, workers, the cache and safe writing."""
