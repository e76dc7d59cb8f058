"""Maps of a game's world, made from what was on the screen, and of where its players went."""
