"""Learning algorithms, one to a file. An agent sees only a vector env, and demonstrations as arrays."""
