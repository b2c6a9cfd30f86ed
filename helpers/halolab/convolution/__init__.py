"""Problems, their float64 references, and plans: what a launch function launches for one."""
