// These mix element widths, which is tedious by hand. So each is a function of single elements,
// applied to blocks of a fixed size that the compiler turns into vectors.
#include "providers/cpu/simd/exact_loops.h"

#include <type_traits>
#include <utility>

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int64_t kExactBlock = 32;

// A bool is a byte, and true unless it is 0.
using Flag = uint8_t;

// A row of an operand, whose repeated element is read from a block of copies.
template <class T>
class BlockReader {
 public:
  HWY_INLINE BlockReader(const LoopOperand& operand, int64_t row)
      : first_(reinterpret_cast<const T*>(operand.data + row * operand.row_bytes)),
        repeats_(operand.repeats) {
    if (!repeats_) return;
    T element;
    std::memcpy(&element, first_, sizeof element);
    for (T& copy : copies_) copy = element;
  }

  HWY_INLINE const T* at(int64_t column) const { return repeats_ ? copies_ : first_ + column; }

 private:
  const T* first_;
  bool repeats_;
  T copies_[kExactBlock];
};

// `out` may be an input, but no element depends on another.
template <auto kFunction, class Out, class... In>
HWY_API void map_block(Out* out, const In*... in) {
  Out results[kExactBlock];
  for (int64_t i = 0; i < kExactBlock; ++i) results[i] = static_cast<Out>(kFunction(in[i]...));
  std::memcpy(out, results, sizeof results);
}

template <auto kFunction, class Out, class... In>
HWY_API void map_row(Out* out, int64_t columns, const BlockReader<In>&... in) {
  int64_t i = 0;
  for (; i + kExactBlock <= columns; i += kExactBlock) map_block<kFunction>(out + i, in.at(i)...);
  for (; i < columns; ++i) out[i] = static_cast<Out>(kFunction(*in.at(i)...));
}

template <auto kFunction, class Out, class... In>
struct ExactLoop {
  template <size_t... kIndex>
  HWY_FLATTEN static void run(const LoopOperand* inputs, const LoopOperand& out, int64_t rows,
                              int64_t columns) {
    for (int64_t row = 0; row < rows; ++row) {
      map_row<kFunction>(reinterpret_cast<Out*>(out.data + row * out.row_bytes), columns,
                         BlockReader<In>(inputs[kIndex], row)...);
    }
  }

  template <size_t... kIndex>
  static constexpr VectorLoop with(std::index_sequence<kIndex...> /*indices*/) {
    return run<kIndex...>;
  }
};

template <auto kFunction, class Out, class... In>
constexpr VectorLoop kExact =
    ExactLoop<kFunction, Out, In...>::with(std::index_sequence_for<In...>{});

template <class T>
struct Exactly {
  static T same(T x) { return x; }
  static T sum(T a, T b) { return a + b; }
  static T difference(T a, T b) { return a - b; }
  static T product(T a, T b) { return a * b; }
  static T least(T a, T b) { return b < a ? b : a; }
  static T greatest(T a, T b) { return b > a ? b : a; }
  static T truth(T x) { return least(x, 1); }
  static bool is_clear(T x) { return x == 0; }
  static bool both(T a, T b) { return (a != 0) & (b != 0); }
  static bool either(T a, T b) { return (a | b) != 0; }
  static bool equal(T a, T b) { return a == b; }
  static bool less(T a, T b) { return a < b; }
  static bool less_or_equal(T a, T b) { return a <= b; }
  static T choice(Flag condition, T a, T b) { return condition != 0 ? a : b; }
};

struct ExactEntry {
  std::string_view op;
  DType result;
  VectorLoop loop;
};

// Unsigned arithmetic wraps to the right bits for either sign.
template <class T, DType kType, class Bits = std::make_unsigned_t<T>>
constexpr ExactEntry kIntegerLoops[] = {
    {"Add", kType, kExact<Exactly<Bits>::sum, Bits, Bits, Bits>},
    {"Sub", kType, kExact<Exactly<Bits>::difference, Bits, Bits, Bits>},
    {"Mul", kType, kExact<Exactly<Bits>::product, Bits, Bits, Bits>},
    {"Min", kType, kExact<Exactly<T>::least, T, T, T>},
    {"Max", kType, kExact<Exactly<T>::greatest, T, T, T>},
    {"Where", kType, kExact<Exactly<T>::choice, T, Flag, T, T>},
    {"Equal", DType::kBool, kExact<Exactly<T>::equal, Flag, T, T>},
    {"Less", DType::kBool, kExact<Exactly<T>::less, Flag, T, T>},
    {"LessOrEqual", DType::kBool, kExact<Exactly<T>::less_or_equal, Flag, T, T>},
    {"Cast", DType::kFloat32, kExact<Exactly<T>::same, float, T>},
};

constexpr ExactEntry kFlagLoops[] = {
    {"Not", DType::kBool, kExact<Exactly<Flag>::is_clear, Flag, Flag>},
    {"And", DType::kBool, kExact<Exactly<Flag>::both, Flag, Flag, Flag>},
    {"Or", DType::kBool, kExact<Exactly<Flag>::either, Flag, Flag, Flag>},
    {"Cast", DType::kFloat32, kExact<Exactly<Flag>::truth, float, Flag>},
};

template <class T>
constexpr ExactEntry kSmallIntegerLoops[] = {
    {"Cast", DType::kFloat32, kExact<Exactly<T>::same, float, T>},
};

template <size_t kCount>
VectorLoop find_among(const ExactEntry (&entries)[kCount], std::string_view op, DType result) {
  for (const ExactEntry& entry : entries) {
    if (entry.op == op && entry.result == result) return entry.loop;
  }
  return nullptr;
}

VectorLoop find_exact_loop(std::string_view op, DType data, DType result) {
  switch (data) {
    case DType::kBool:
      return find_among(kFlagLoops, op, result);
    case DType::kUint8:
      return find_among(kSmallIntegerLoops<uint8_t>, op, result);
    case DType::kInt8:
      return find_among(kSmallIntegerLoops<int8_t>, op, result);
    case DType::kInt16:
      return find_among(kSmallIntegerLoops<int16_t>, op, result);
    case DType::kInt32:
      return find_among(kIntegerLoops<int32_t, DType::kInt32>, op, result);
    case DType::kInt64:
      return find_among(kIntegerLoops<int64_t, DType::kInt64>, op, result);
    default:
      return nullptr;
  }
}

}  // namespace

constinit const ExactLoopRoutines ExactLoopRoutines::RIDGELINE_ISA{find_exact_loop};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
