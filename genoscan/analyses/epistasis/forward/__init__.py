"""The forward U-test (Li 2012, chapter 4)."""

from genoscan.analyses.epistasis.forward.discovery import Settings, forward_u_test
from genoscan.analyses.epistasis.forward.replication import replicate_model
from genoscan.analyses.epistasis.forward.tables import ForwardTables

__all__ = ["ForwardTables", "Settings", "forward_u_test", "replicate_model"]
