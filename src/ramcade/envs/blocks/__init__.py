"""The backends for the block world, and the adapter for real Minecraft."""
