"""What a notebook adds: cell magics, rich displays, and two ways to look at a lowering."""
