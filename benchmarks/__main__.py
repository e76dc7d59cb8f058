"""`python -m benchmarks`: all the headline figures of speed, beside their peers. Run it on a quiet machine."""

from benchmarks import emulator, learning, solve, startup, training

emulator.main()
training.main()
learning.main(["mario", "--seconds", "10"])
learning.main(["mario", "--obs", "active", "--seconds", "55", "--no-controls"])
solve.main(["game"])
startup.main()
