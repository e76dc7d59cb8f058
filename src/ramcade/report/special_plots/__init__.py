"""Plots that suit only particular games. The rest of the report knows them only through the registry."""
