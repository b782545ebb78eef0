"""Copy-number calls, and their association with traits."""
