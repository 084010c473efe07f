// The routines of simd/coded_bytes.h once more, multiplying bytes with VNNI.
#pragma once

#include "providers/cpu/simd/coded_bytes.h"
