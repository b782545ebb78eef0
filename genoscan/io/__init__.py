"""The only code that parses or writes files."""
