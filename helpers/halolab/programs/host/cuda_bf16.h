#pragma once
#include "halolab_small_floats.h"

HL_SMALL_FLOAT(__nv_bfloat16, bfloat16, 8)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
