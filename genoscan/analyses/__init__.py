"""One package per analysis: typed data in, typed results out."""
