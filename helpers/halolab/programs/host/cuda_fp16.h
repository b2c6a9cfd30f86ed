#pragma once
#include "halolab_small_floats.h"

HL_SMALL_FLOAT(__half, half, 5)
typedef __half half;
typedef __half2 half2;
