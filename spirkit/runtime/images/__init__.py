"""Images, the device memory behind them, and copies between its layouts."""
