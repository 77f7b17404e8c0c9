"""Where each device's time went."""
