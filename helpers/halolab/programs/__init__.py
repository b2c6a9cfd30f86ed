"""Whole CUDA programs: the host code runs natively in a child process, and kernels are simulated.

A program is translated into plain C++ and linked with host/runtime.cpp, which sends every runtime
call and launch here. docs/programs.md describes what a user sees.
"""
