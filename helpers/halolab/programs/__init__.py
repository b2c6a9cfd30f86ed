"""Whole CUDA programs: the host code runs natively in a child process, and kernels are simulated.

`building` turns a program into plain C++ and links it with host/runtime.cpp, which sends every
runtime call and launch here. `serving` passes each to its handler in calls/, which changes the
`device`. diagnosis/ finds the line to blame, and the `console` says it.
"""
