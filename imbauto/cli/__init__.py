"""The command-line interface: argument parsing and text output."""
