// The report on a model that is planned in segments.
#pragma once

#include "api/engine.h"

namespace ridgeline::flow {

// Lists each segment and each node between them once, however often it runs. With `measure` those
// are the ones that the inputs lead through, and else all that can be foreseen. Sizes that depend
// on data are added to `dims`.
Report explain_segments(const Engine& engine, const TensorMap& inputs, BoundDims dims,
                        bool measure);

// The first plan that such a call runs; null if there is none.
std::shared_ptr<const Variant> first_segment(const Engine& engine, const TensorMap& inputs,
                                             Bindings& bindings);

}  // namespace ridgeline::flow
