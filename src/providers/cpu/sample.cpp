// Sample, and RegionPool's averages. Each result is a weighted sum of a few pixels, the same ones
// for every channel. So their taps are found once, for a batch of results, and then applied in the
// order that suits the image's layout. Both orders round alike.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/checkpoint.h"
#include "ops/indexing.h"
#include "ops/sample_taps.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// A batch ends at this many terms. They stay in the inner caches, and are enough to make each plane
// of a row-major image worth fetching.
constexpr int64_t kBatchTerms = 4096;

// Finding a point's taps costs about as much as blending this many elements.
constexpr int64_t kTapSearchElements = 64;

class Blender {
 public:
  explicit Blender(const View& image)
      : image_(image),
        channels_(image.shape[1]),
        pixel_stride_(image.strides[1] == 1 ? channels_ : 1) {}

  void add_point(const ops::Taps& taps, double scale) {
    for (const auto& tap : taps) {
      terms_.push_back({tap.position * pixel_stride_, static_cast<float>(tap.weight * scale)});
    }
    starts_.push_back(std::ssize(terms_));
  }

  bool is_full() const { return std::max(std::ssize(terms_), std::ssize(starts_)) >= kBatchTerms; }

  // Writes the points added since the last call, from the image `index`.
  void blend(int64_t index, float* to, int64_t channel_stride, int64_t point_stride) {
    const float* from = image_.as<float>() + index * image_.strides[0];
    int64_t c = 0;
    if (image_.strides[1] == 1) {
      for (; c + 16 <= channels_; c += 16) {
        blend_channels<Quad, 4>(from + c, to + c * channel_stride, channel_stride, point_stride);
      }
    }
    // Several planes at a time keep more of their scattered lines on the way.
    for (; c + 4 <= channels_; c += 4) {
      blend_channels<float, 4>(from + c * image_.strides[1], to + c * channel_stride,
                               channel_stride, point_stride);
    }
    for (; c < channels_; ++c) {
      blend_channels<float, 1>(from + c * image_.strides[1], to + c * channel_stride, 1,
                               point_stride);
    }
    terms_.clear();
    starts_.resize(1);
  }

 private:
  // The vector that every target has. Each lane rounds as a lone float does.
  using Quad = float __attribute__((vector_size(16)));

  struct Term {
    int64_t offset;
    float weight;
  };

  template <class T, int kParts>
  void blend_channels(const float* from, float* to, int64_t channel_stride, int64_t point_stride) {
    pace_.add(std::ssize(terms_) * kParts + 1);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T is a float or a vector of them.
    constexpr int64_t kPartFloats = sizeof(T) / sizeof(float);
    const int64_t part_stride = kPartFloats * image_.strides[1];
    const Term* terms = terms_.data();
    for (size_t point = 1; point < starts_.size(); ++point, to += point_stride) {
      std::array<T, kParts> sums{};
      for (int64_t i = starts_[point - 1]; i < starts_[point]; ++i) {
#pragma GCC unroll 4
        for (int part = 0; part < kParts; ++part) {
          T x;
          std::memcpy(&x, from + terms[i].offset + part * part_stride, sizeof x);
          sums[part] += x * terms[i].weight;
        }
      }
      const auto results = std::bit_cast<std::array<float, kParts * kPartFloats>>(sums);
      if (channel_stride == 1) {
        std::memcpy(to, results.data(), sizeof results);
      } else {
        for (int64_t c = 0; c < std::ssize(results); ++c) to[c * channel_stride] = results[c];
      }
    }
  }

  const View& image_;
  int64_t channels_;
  int64_t pixel_stride_;
  std::vector<Term> terms_;
  Sizes starts_{0};  // Of each point's terms, and of those to come.
  Pace pace_;
};

class SamplePoints : public Executor {
 public:
  explicit SamplePoints(const LoadContext& context)
      : sampler_(context.chain.nodes[0]->attributes) {}

  void run(const Call& call) const override {
    const View& image = call.inputs[0];
    const View& out = call.outputs[0];
    const auto sizes = std::span(image.shape).subspan(2);
    const int64_t count = out.shape[2];
    const auto sample = [&](int64_t begin, int64_t end, int) {
      ops::Sampler sampler = sampler_;
      Blender blender(image);
      std::vector<double> point(sizes.size());
      while (begin < end) {
        const int64_t index = begin / count;
        const int64_t stop = std::min(end, (index + 1) * count);
        float* to = out.as<float>() + index * out.strides[0] + begin % count * out.strides[2];
        for (; begin < stop && !blender.is_full(); ++begin) {
          std::copy_n(call.inputs[1].as<float>() + begin * point.size(), point.size(),
                      point.begin());
          blender.add_point(sampler.taps_at(point.data(), sizes), 1);
        }
        blender.blend(index, to, out.strides[1], out.strides[2]);
      }
    };
    for_ranges(call.team, out.shape[0] * count, out.shape[1] + kTapSearchElements, sample);
  }

 private:
  ops::Sampler sampler_;
};

class AverageRegions : public Executor {
 public:
  explicit AverageRegions(const LoadContext& context)
      : attributes_(context.chain.nodes[0]->attributes) {}

  void run(const Call& call) const override {
    const View& image = call.inputs[0];
    const View& out = call.outputs[0];
    const int64_t boxes = out.shape[0];
    for_ranges(call.team, boxes, out.size() / boxes, [&](int64_t begin, int64_t end, int) {
      Blender blender(image);
      ops::Taps taps;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index = ops::checked_index(call.inputs[2].as<int64_t>()[i], image.shape[0]);
        const float* box = call.inputs[1].as<float>() + 4 * i;
        const auto columns = ops::bins_of(attributes_, 1, box[0], box[2], image.shape[3]);
        float* to = out.as<float>() + i * out.strides[0];
        for (const ops::Bin& row : ops::bins_of(attributes_, 0, box[1], box[3], image.shape[2])) {
          int64_t done = 0;
          for (int64_t x = 0; x < std::ssize(columns); ++x) {
            const ops::Bin& column = columns[x];
            ops::combine_taps(row.taps, column.taps, image.shape[3], taps);
            blender.add_point(taps, 1 / std::max(row.samples * column.samples, 1.0));
            if (x + 1 < std::ssize(columns) && !blender.is_full()) continue;
            blender.blend(index, to + done * out.strides[3], out.strides[1], out.strides[3]);
            done = x + 1;
          }
          to += out.strides[2];
        }
      }
    });
  }

 private:
  const Attributes& attributes_;
};

bool accepts_samples(const Chain& chain) {
  return accepts_float32(chain) && chain.inputs[1]->dtype() == DType::kFloat32;
}

bool accepts_regions(const Chain& chain) {
  return accepts_samples(chain) && chain.inputs[2]->dtype() == DType::kInt64 &&
         chain.nodes[0]->attributes.text("mode") == "avg";
}

}  // namespace

KernelSpecs sample_kernels() {
  const auto spec = [](std::string name, std::string op, Layout image, auto accepts, auto load) {
    return KernelSpec{std::move(name),
                      "sample.cpp",
                      {std::move(op)},
                      {image, Layout::kRowMajor},
                      {Layout::kStrided},
                      accepts,
                      load};
  };
  return {spec("sample_channels_last", "Sample", Layout::kChannelsLast, accepts_samples,
               load<SamplePoints>),
          spec("sample", "Sample", Layout::kRowMajor, accepts_samples, load<SamplePoints>),
          spec("region_average", "RegionPool", Layout::kChannelsLast, accepts_regions,
               load<AverageRegions>)};
}

}  // namespace ridgeline::cpu
