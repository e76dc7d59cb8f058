"""The MineRL-v0 dataset format: ROOT/ENV-ID/TRAJECTORY/, with a video, an .npz of all else, and metadata."""
