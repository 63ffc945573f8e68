"""Reads from known methylation."""
