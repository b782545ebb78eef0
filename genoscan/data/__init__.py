"""The types that flow between layers."""
