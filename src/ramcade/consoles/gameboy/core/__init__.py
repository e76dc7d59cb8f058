"""The compiled Game Boy core. `scheduler.run_frames` and `render.draw` are its kernels.

Any edit in this folder costs a recompile, and an edit elsewhere does not invalidate the cache. So everything that is
compiled in, constants too, lives here, and nothing else does.
"""
