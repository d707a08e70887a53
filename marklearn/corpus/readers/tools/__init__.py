"""Readers of what annotation tools and rationale benchmarks export."""
