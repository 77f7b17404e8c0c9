"""The events of one process as arrays, and the sweeps over them."""
