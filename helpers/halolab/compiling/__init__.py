"""From a learner's source text to PTX: includes, host code, NVRTC or clang, and diagnostics."""
