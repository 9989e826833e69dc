"""Measures what a policy loses when the power is cut."""
