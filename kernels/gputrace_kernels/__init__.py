"""Numba kernels: arrays in, arrays out. Internal to gputrace, with no stability promise."""
