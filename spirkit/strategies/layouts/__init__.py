"""Where texels lie in buffers, and the checks that each texel has a place of its own."""
