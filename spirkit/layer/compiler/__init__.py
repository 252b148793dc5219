"""The compiler process, which answers the native library's questions. It loads no driver."""
