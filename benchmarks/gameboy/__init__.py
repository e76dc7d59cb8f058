"""The Game Boy's benchmarks."""
