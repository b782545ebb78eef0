"""The command line. Modules import heavy packages inside their handlers, to keep --help quick."""
