#include "providers/cpu/simd/winograd.h"

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr float kA = kWinogradNear;
constexpr float kB = kWinogradFar;

HWY_API Vec plus(Vec sum, float factor, Vec v) { return hn::MulAdd(splat(factor), v, sum); }
HWY_API Vec minus(Vec sum, float factor, Vec v) { return hn::NegMulAdd(splat(factor), v, sum); }

// The row for a point p holds the coefficients of the product of (x - q) over the other points q.
HWY_API void spread(const Vec (&d)[4], Vec (&t)[4]) {
  t[0] = hn::Sub(d[2], d[0]);
  t[1] = hn::Add(d[2], d[1]);
  t[2] = hn::Sub(d[2], d[1]);
  t[3] = hn::Sub(d[3], d[1]);
}

HWY_API void spread(const Vec (&d)[6], Vec (&t)[6]) {
  const Vec even_a = minus(d[4], kB * kB, d[2]);
  const Vec odd_a = minus(d[3], kB * kB, d[1]);
  const Vec even_b = minus(d[4], kA * kA, d[2]);
  const Vec odd_b = minus(d[3], kA * kA, d[1]);
  t[0] = plus(minus(d[4], kA * kA + kB * kB, d[2]), kA * kA * kB * kB, d[0]);
  t[1] = plus(even_a, kA, odd_a);
  t[2] = minus(even_a, kA, odd_a);
  t[3] = plus(even_b, kB, odd_b);
  t[4] = minus(even_b, kB, odd_b);
  t[5] = plus(minus(d[5], kA * kA + kB * kB, d[3]), kA * kA * kB * kB, d[1]);
}

// Output k is the sum of p^k times the product at each point p.
HWY_API void gather(const Vec (&m)[4], Vec (&y)[2]) {
  y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
  y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
}

HWY_API void gather(const Vec (&m)[6], Vec (&y)[4]) {
  const Vec even_a = hn::Add(m[1], m[2]);
  const Vec odd_a = hn::Sub(m[1], m[2]);
  const Vec even_b = hn::Add(m[3], m[4]);
  const Vec odd_b = hn::Sub(m[3], m[4]);
  y[0] = hn::Add(m[0], hn::Add(even_a, even_b));
  y[1] = plus(hn::Mul(splat(kA), odd_a), kB, odd_b);
  y[2] = plus(hn::Mul(splat(kA * kA), even_a), kB * kB, even_b);
  y[3] = plus(plus(m[5], kA * kA * kA, odd_a), kB * kB * kB, odd_b);
}

// Applies a one-dimensional transform down the columns, then along the rows.
template <int kIn, int kOut, class Read, class Transform, class Write>
HWY_API void transform_tile(const Read& read, const Transform& transform, const Write& write) {
  Vec halfway[kOut][kIn];
  RIDGELINE_UNROLL
  for (int x = 0; x < kIn; ++x) {
    Vec in[kIn];
    Vec out[kOut];
    RIDGELINE_UNROLL
    for (int y = 0; y < kIn; ++y) in[y] = read(y * kIn + x);
    transform(in, out);
    RIDGELINE_UNROLL
    for (int y = 0; y < kOut; ++y) halfway[y][x] = out[y];
  }
  for (int y = 0; y < kOut; ++y) {
    Vec out[kOut];
    transform(halfway[y], out);
    write(y, out);
  }
}

template <int kSide>
HWY_FLATTEN void transform_input(const float* const* pixels, int64_t channels, float* to,
                                 int64_t position_stride) {
  for_each_vector(channels, [&](int64_t c, int64_t count) HWY_ATTR {
    transform_tile<kSide, kSide>([&](int i) HWY_ATTR { return load_first(pixels[i] + c, count); },
                                 [](const auto& in, auto& out) HWY_ATTR { spread(in, out); },
                                 [&](int64_t y, const Vec(&row)[kSide]) HWY_ATTR {
                                   RIDGELINE_UNROLL
                                   for (int x = 0; x < kSide; ++x) {
                                     store_first(row[x], to + (y * kSide + x) * position_stride + c,
                                                 count);
                                   }
                                 });
  });
}

HWY_API Vec finished(Vec v, const Finish& finish, int64_t pixel, int64_t c, int64_t count) {
  for (const Finish::Addend& addend : finish.addends) {
    if (addend.data == nullptr) break;
    v = hn::Add(v, load_first(addend.data + pixel * addend.row_stride + c, count));
  }
  return at_most(at_least(v, splat(finish.low)), splat(finish.high));
}

template <int kSide>
HWY_FLATTEN void transform_output(const float* from, int64_t position_stride, int64_t channels,
                                  const WinogradRow* rows, int64_t height, int64_t width) {
  for_each_vector(channels, [&](int64_t c, int64_t count) HWY_ATTR {
    transform_tile<kSide, kSide - 2>(
        [&](int i) HWY_ATTR { return load_first(from + i * position_stride + c, count); },
        [](const auto& in, auto& out) HWY_ATTR { gather(in, out); },
        [&](int y, const Vec(&row)[kSide - 2]) HWY_ATTR {
          if (y >= height) return;
          const WinogradRow to = rows[y];
          RIDGELINE_UNROLL
          for (int x = 0; x < kSide - 2; ++x) {
            if (x >= width) break;
            store_first(finished(row[x], to.finish, x, c, count), to.out + x * channels + c, count);
          }
        });
  });
}

}  // namespace

constinit const WinogradRoutines WinogradRoutines::RIDGELINE_ISA{
    {transform_input<4>, transform_output<4>}, {transform_input<6>, transform_output<6>}};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
