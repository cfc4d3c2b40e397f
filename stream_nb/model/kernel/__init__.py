"""The compiled loop over rows, and the flat arrays that it works on."""
