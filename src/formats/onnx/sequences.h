// What the expansions of the sequence operators share with the run, which does their work where a
// sequence's length or a position in it comes from data.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "formats/onnx/operators.h"

namespace ridgeline::onnx {

// Those that cannot be expanded throw NeedsSegments.
std::span<const Operator> sequence_operators();

bool is_sequence_operator(const FileNode& node);

// Whether its first input is a sequence that it can work on between segments.
bool reads_sequence(const FileNode& node);

// These throw ModelError.
void expect_sequence(const Type& type);
void expect_item(const Type& item, DType dtype);
void expect_positions(const Type& type);

// The index that a position means in a sequence of `length`; a negative one counts from the end.
// Nothing if it is out of range, which includes `length` itself unless an item is being inserted.
std::optional<int64_t> item_index(int64_t position, int64_t length, bool inserts);

}  // namespace ridgeline::onnx
