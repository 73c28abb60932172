"""From weights to the graphs that the back ends run."""
