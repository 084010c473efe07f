// An input's first byte picks one of the models in ./models, and its second a way to open it. The
// rest replaces the directory of that model's payload, or else its header. Checksums are made to
// match, since they would stop every mutation at the door.
#include <algorithm>
#include <cstring>
#include <sstream>
#include <vector>

#include "formats/payload/directory.h"
#include "fuzzing.h"
#include "ridgeline/compile.h"

namespace ridgeline {
namespace {

namespace fs = std::filesystem;

struct Compiled {
  CompileResult files;
  std::string blobs;  // And the header before them.
  std::string directory;
};

std::vector<Compiled> compiled_models;

enum Way : uint8_t { kRestored, kUnoptimized, kHeader, kWays };

std::string forge(const Compiled& model, Way way, std::string_view bytes) {
  const std::string directory(way == kHeader ? model.directory : bytes);
  const payload::Header header = payload::make_header(directory, model.blobs.size());
  std::string payload = model.blobs + directory;
  std::memcpy(payload.data(), &header, sizeof(header));
  if (way == kHeader) bytes.copy(payload.data(), sizeof(header));
  return payload;
}

// Only this build can write a saved plan that it will read, so the seeds are made here.
void compile_seeds() {
  std::vector<fs::path> sources(fs::directory_iterator("models"), {});
  std::ranges::sort(sources);
  for (const fs::path& source : sources) {
    const CompileResult files = compile(source, source.filename());
    const std::string bytes = (std::ostringstream() << std::ifstream(*files.payload).rdbuf()).str();
    const size_t offset = payload::read_header(bytes, "").directory_offset;
    const auto index = static_cast<char>(compiled_models.size());
    compiled_models.push_back({files, bytes.substr(0, offset), bytes.substr(offset)});
    for (const Way way : {kRestored, kUnoptimized, kHeader}) {
      fuzzing::write_file(
          "corpus" / source.stem().concat("-" + std::to_string(way)),
          std::string{index, static_cast<char>(way)} +
              (way == kHeader ? bytes.substr(0, sizeof(payload::Header)) : bytes.substr(offset)));
    }
  }
}

}  // namespace
}  // namespace ridgeline

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  ridgeline::compile_seeds();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ridgeline;
  if (size < 2) return -1;
  const Compiled& model = compiled_models[data[0] % compiled_models.size()];
  const auto way = static_cast<Way>(data[1] % kWays);
  fuzzing::write_file(*model.files.payload,
                      forge(model, way, fuzzing::as_text(data + 2, size - 2)));
  try {
    fuzzing::plan_and_run(model.files.model, way != kUnoptimized);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
