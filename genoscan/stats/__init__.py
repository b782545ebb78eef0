"""Statistics that know no genetics."""
