"""Maps of a game's world, stitched from its screens, with where its players went."""
