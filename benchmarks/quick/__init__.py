"""All the benchmarks of accuracy and coverage at a small size, for comparing two checkouts."""
