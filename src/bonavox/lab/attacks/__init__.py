"""Classical attacks on speaker verification, for measuring defences."""
