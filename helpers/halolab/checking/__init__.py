"""Judge any launch code: the cases, the trial of each, and the cause of a wrong output."""
