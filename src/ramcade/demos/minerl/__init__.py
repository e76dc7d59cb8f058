"""The MineRL-v0 dataset format: ROOT/ENV-ID/TRAJECTORY/ holds a video, an .npz of the other arrays, and metadata."""
