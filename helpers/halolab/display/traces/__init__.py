"""Pictures of what a block did, drawn from its trace."""
