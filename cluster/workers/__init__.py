"""What runs tasks, and the machine that it runs on."""
