"""Adobe's Digital Negative, version 1.7."""
