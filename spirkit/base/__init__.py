"""What every layer may use, and that knows nothing of SPIR-V: limits, the version, small helpers."""
