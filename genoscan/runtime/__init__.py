"""Threads, memory, progress and the log."""
