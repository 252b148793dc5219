"""Each image instruction as code in the kernel: addressing, filtering and formats."""
