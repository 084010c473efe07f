#include "providers/cpu/simd/loops.h"

#include <type_traits>
#include <utility>

#include "providers/cpu/simd/math.h"
#include "providers/cpu/simd/trigonometry.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int64_t kStep = kBundleParts * kLanes;

HWY_API Vec read(const float* from, int64_t count) { return load_first(from, count); }
HWY_API void write(Vec v, float* to, int64_t count) { store_first(v, to, count); }

HWY_API Mask read(const uint8_t* from, int64_t count) { return load_first(from, count); }

HWY_API void write(Mask mask, uint8_t* to, int64_t count) {
  uint8_t lanes[kLanes];
  const Ints ones = hn::IfThenElseZero(hn::RebindMask(kI32, mask), hn::Set(kI32, 1));
  hn::StoreU(hn::DemoteTo(kBytes, ones), kBytes, lanes);
  std::memcpy(to, lanes, static_cast<size_t>(count));
}

// Walks one row. A repeated element is read from `copies` without advancing, so that one loop
// serves every mix of operands.
template <class T>
struct Cursor {
  const T* at;
  int64_t step;
};

template <class T>
HWY_API Cursor<T> start_row(const LoopOperand& operand, int64_t row, float* copies) {
  const T* first = reinterpret_cast<const T*>(operand.data + row * operand.row_bytes);
  if (!operand.repeats) return {first, kStep};
  if constexpr (sizeof(T) == 1) {
    std::memset(copies, *first, kStep);
  } else {
    RIDGELINE_UNROLL
    for (int64_t v = 0; v < kBundleParts; ++v) store(splat(*first), copies + v * kLanes);
  }
  return {reinterpret_cast<const T*>(copies), 0};
}

// A function of vectors, applied to bundles part by part unless it has a form for them.
template <auto kOfVectors, auto kOfBundles = nullptr>
struct Function {
  template <class... Args>
  HWY_INLINE static auto of(const Args&... args) {
    if constexpr (!(kIsBundle<Args> && ...)) {
      return kOfVectors(args...);
    } else if constexpr (std::is_null_pointer_v<decltype(kOfBundles)>) {
      return make_bundle([&](int i) HWY_ATTR { return kOfVectors(args.parts[i]...); });
    } else {
      return kOfBundles(args...);
    }
  }
};

template <class T>
HWY_API auto read_bundle(const T* from) {
  return make_bundle([&](int i) HWY_ATTR { return read(from + i * kLanes, kLanes); });
}

template <class F, class Out, class... In>
HWY_API void apply_to_row(Out* out, int64_t columns, Cursor<In>... in) {
  for (; columns >= kStep; columns -= kStep, out += kStep, ((in.at += in.step), ...)) {
    const auto results = F::of(read_bundle(in.at)...);
    RIDGELINE_UNROLL
    for (int64_t v = 0; v < kBundleParts; ++v) write(results.parts[v], out + v * kLanes, kLanes);
  }
  for (int64_t i = 0; i < columns; i += kLanes) {
    const int64_t count = HWY_MIN(kLanes, columns - i);
    write(F::of(read(in.at + i, count)...), out + i, count);
  }
}

template <class F, class Out, class... In, size_t... kIndex>
HWY_API void apply_to_rows(const LoopOperand* inputs, const LoopOperand& out, int64_t rows,
                           int64_t columns, std::index_sequence<kIndex...> /*indices*/) {
  alignas(64) float copies[sizeof...(In)][kStep];
  for (int64_t row = 0; row < rows; ++row) {
    apply_to_row<F>(reinterpret_cast<Out*>(out.data + row * out.row_bytes), columns,
                    start_row<In>(inputs[kIndex], row, copies[kIndex])...);
  }
}

template <class F, class Out, class... In>
HWY_FLATTEN void loop(const LoopOperand* inputs, const LoopOperand& out, int64_t rows,
                      int64_t columns) {
  apply_to_rows<F, Out, In...>(inputs, out, rows, columns, std::index_sequence_for<In...>{});
}

HWY_API Vec negate(Vec x) { return hn::Neg(x); }
HWY_API Vec magnitude(Vec x) { return hn::Abs(x); }
HWY_API Vec root(Vec x) { return hn::Sqrt(x); }
HWY_API Vec sign_of(Vec x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), zero()), hn::CopySign(splat(1), x), x);
}

// Where Highway emulates these, a zero can lose its sign.
HWY_API Vec rounded_down(Vec x) { return hn::CopySign(hn::Floor(x), x); }
HWY_API Vec rounded_up(Vec x) { return hn::CopySign(hn::Ceil(x), x); }
HWY_API Vec rounded_to_even(Vec x) { return hn::CopySign(hn::Round(x), x); }

HWY_API Vec add(Vec a, Vec b) { return hn::Add(a, b); }
HWY_API Vec subtract(Vec a, Vec b) { return hn::Sub(a, b); }
HWY_API Vec multiply(Vec a, Vec b) { return hn::Mul(a, b); }
HWY_API Vec divide(Vec a, Vec b) { return hn::Div(a, b); }
HWY_API Mask equal(Vec a, Vec b) { return hn::Eq(a, b); }
HWY_API Mask less(Vec a, Vec b) { return hn::Lt(a, b); }
HWY_API Mask less_or_equal(Vec a, Vec b) { return hn::Le(a, b); }
HWY_API Mask is_nan(Vec x) { return hn::IsNaN(x); }
HWY_API Vec where(Mask condition, Vec a, Vec b) { return hn::IfThenElse(condition, a, b); }

template <auto... kForms>
constexpr VectorLoop kUnary = loop<Function<kForms...>, float, float>;
template <auto... kForms>
constexpr VectorLoop kBinary = loop<Function<kForms...>, float, float, float>;
template <auto... kForms>
constexpr VectorLoop kComparison = loop<Function<kForms...>, uint8_t, float, float>;

struct Entry {
  std::string_view op;
  VectorLoop loop;
};

constexpr Entry kLoops[] = {
    {"Neg", kUnary<negate>},
    {"Abs", kUnary<magnitude>},
    {"Sqrt", kUnary<root>},
    {"Sign", kUnary<sign_of>},
    {"Floor", kUnary<rounded_down>},
    {"Ceil", kUnary<rounded_up>},
    {"Round", kUnary<rounded_to_even>},
    {"Sin", kUnary<sinusoid<false>>},
    {"Cos", kUnary<sinusoid<true>>},
    {"Atan", kUnary<arctangent>},
    {"Exp", kUnary<exp<Vec>, exp<Bundle<Vec>>>},
    {"Log", kUnary<log<Vec>, log<Bundle<Vec>>>},
    {"Tanh", kUnary<tanh<Vec>, tanh<Bundle<Vec>>>},
    {"Erf", kUnary<erf<Vec>, erf<Bundle<Vec>>>},
    {"Sigmoid", kUnary<sigmoid<Vec>, sigmoid<Bundle<Vec>>>},
    {"Gelu", kUnary<gelu<Vec>, gelu<Bundle<Vec>>>},
    {"GeluTanh", kUnary<gelu_tanh<Vec>, gelu_tanh<Bundle<Vec>>>},
    {"Silu", kUnary<silu<Vec>, silu<Bundle<Vec>>>},
    {"Add", kBinary<add>},
    {"Sub", kBinary<subtract>},
    {"Mul", kBinary<multiply>},
    {"Div", kBinary<divide>},
    {"Pow", kBinary<pow<Vec>, pow<Bundle<Vec>>>},
    {"Min", kBinary<minimum>},
    {"Max", kBinary<maximum>},
    {"Equal", kComparison<equal>},
    {"Less", kComparison<less>},
    {"LessOrEqual", kComparison<less_or_equal>},
    {"IsNaN", loop<Function<is_nan>, uint8_t, float>},
    {"Where", loop<Function<where>, float, uint8_t, float, float>},
};

VectorLoop find_loop(std::string_view op) {
  for (const Entry& entry : kLoops) {
    if (entry.op == op) return entry.loop;
  }
  return nullptr;
}

void stream_bytes(const std::byte* from, std::byte* to, int64_t bytes) {
  constexpr int64_t kWidth = sizeof(Vec);
  const auto misalignment = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kWidth);
  int64_t done = HWY_MIN(misalignment, bytes);
  if (done > 0) std::memcpy(to, from, done);
  for (; done + kWidth <= bytes; done += kWidth) {
    Vec v;
    std::memcpy(&v, from + done, kWidth);
    hn::Stream(v, kF32, reinterpret_cast<float*>(to + done));
  }
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

void flush_streams() { hwy::FlushStream(); }

}  // namespace

constinit const LoopRoutines LoopRoutines::RIDGELINE_ISA{find_loop, stream_bytes, flush_streams};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
