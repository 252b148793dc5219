"""Other languages, compiled to SPIR-V."""
