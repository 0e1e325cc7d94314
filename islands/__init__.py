"""How one population searches. No I/O, clocks or Ray."""
