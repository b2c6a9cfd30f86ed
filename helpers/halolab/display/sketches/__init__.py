"""Pictures of one idea each, which a lesson draws from a few numbers."""
