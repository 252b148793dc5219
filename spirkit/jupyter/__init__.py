"""What a notebook adds: cell magics, and displays of modules, devices and images."""
