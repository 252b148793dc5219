"""LLVM IR, on its way to SPIR-V: from a file, or from clang."""
