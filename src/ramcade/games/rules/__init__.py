"""The compiler from a game file's expressions to a graph, and the virtual machine that evaluates it on RAM."""
