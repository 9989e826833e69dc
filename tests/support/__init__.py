"""What the tests and benchmarks of every area share."""
