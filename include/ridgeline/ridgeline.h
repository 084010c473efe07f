// The whole public interface.
#pragma once

#include "ridgeline/bench.h"
#include "ridgeline/calibrate.h"
#include "ridgeline/check.h"
#include "ridgeline/compile.h"
#include "ridgeline/dtype.h"
#include "ridgeline/error.h"
#include "ridgeline/format.h"
#include "ridgeline/host.h"
#include "ridgeline/kernel_descriptor.h"
#include "ridgeline/operators.h"
#include "ridgeline/provider.h"
#include "ridgeline/report.h"
#include "ridgeline/session.h"
#include "ridgeline/solver.h"
#include "ridgeline/tensor.h"
#include "ridgeline/tensor_map.h"
