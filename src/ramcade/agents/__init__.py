"""Learning rules and their policies. An agent sees only an Env."""
