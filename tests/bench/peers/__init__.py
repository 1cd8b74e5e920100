"""Times Hexrun beside other runtimes."""
