// The integer product on VNNI, which sums four products of bytes into 32 bits and so needs no
// schedule. Its routines are ByteGemmRoutines::avx512_vnni and avx_vnni.
#pragma once

#include "providers/cpu/simd/byte_gemm.h"
