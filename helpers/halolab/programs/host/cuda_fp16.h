// Only where NVIDIA's header cannot be had: see host_headers.py.
#pragma once
#include "cuda_runtime.h"

#include <halolab_cuda_fp16.h>
