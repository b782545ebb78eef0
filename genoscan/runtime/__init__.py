"""Threads and memory, work units and where they run, and the log."""
