"""Setting the node up on a new boat."""
