"""Makes all lanes go the same way, each under its mask."""
