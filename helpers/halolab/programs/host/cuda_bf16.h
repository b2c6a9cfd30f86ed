// Only where NVIDIA's header cannot be had: see host_headers.py.
#pragma once
#include "cuda_fp16.h"

#include <halolab_cuda_bf16.h>
