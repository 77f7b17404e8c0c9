"""The events of a process as slices of time, and the sweeps over a slice."""
