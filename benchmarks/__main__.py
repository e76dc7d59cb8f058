"""`python -m benchmarks`: our speed beside stable-retro's and Stable-Baselines3's. Run it on a quiet machine."""

from benchmarks import emulator, training

emulator.main()
training.main()
