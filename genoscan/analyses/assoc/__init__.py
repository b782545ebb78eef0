"""Single-variant association."""

from genoscan.analyses.assoc.scan import associate

__all__ = ["associate"]
