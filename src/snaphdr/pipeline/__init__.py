"""From files to files: read, calibrate, repair, reconstruct, colour, write."""
