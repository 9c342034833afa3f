"""One module for each plain image format. Readers return the array as stored; writers take an open file."""
