"""The `physfusion` command, one file per sub-command."""
