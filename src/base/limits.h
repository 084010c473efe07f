// Limits on what a model may ask for. Each is far above real use, and has a row in docs/limits.md.
#pragma once

#include <cstdint>

namespace ridgeline {

inline constexpr int kMaxRank = 32;

// Elements in one tensor. Sizes in bits then still fit 64-bit arithmetic.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// Atoms and terms in one symbolic dimension, counted as if it were written out.
inline constexpr int64_t kMaxDimSize = 10'000;

// Operators between a folded constant and the file's bytes. Deeper chains run as steps.
inline constexpr int kMaxRecipeDepth = 64;

// Elements written and FLOPs that one folded constant may cost: a fixed allowance, and so much for
// each element that it reads from the file. Dearer ones run as steps, which can be stopped.
inline constexpr int64_t kMaxFoldWork = int64_t{1} << 24;
inline constexpr int64_t kMaxFoldWorkPerElement = 256;

// Nodes in a model, once its local functions are inlined, and the bytes of names that adds.
inline constexpr int64_t kMaxModelNodes = 1'000'000;
inline constexpr int64_t kMaxInlinedBytes = int64_t{1} << 29;

// Subgraphs within subgraphs, and calls of local functions within others.
inline constexpr int kMaxModelNesting = 64;

// Tensors in a sequence that a plan holds as separate values. A longer one is built during the run.
inline constexpr int64_t kMaxPlannedItems = 1024;

// Instructions that a regular expression compiles to, and groups within its groups.
inline constexpr int64_t kMaxRegexSize = 100'000;
inline constexpr int kMaxRegexNesting = 200;

// Bytes in the header of a .npy file.
inline constexpr int64_t kMaxNpyHeader = 1 << 20;

}  // namespace ridgeline
