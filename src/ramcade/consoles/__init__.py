"""Console emulators. Each runs a batch of machines on one ROM, behind the interface in `base.Console`."""
