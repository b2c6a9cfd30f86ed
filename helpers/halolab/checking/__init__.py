"""Judge a learner's kernel: the checker, the exercises and the grader."""
