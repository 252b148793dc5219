"""Where texels lie in buffers, and the checks that each has a place of its own."""
