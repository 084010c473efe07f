// The calibrate command, with its progress bar.
#include <fmt/core.h>

#include <cstdio>
#include <iostream>

#include "base/os/terminal.h"
#include "cli/commands.h"

namespace ridgeline::cli {
namespace {

// One line on the standard error, redrawn in place and wiped at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar() {
    if (drawn_ > 0) std::cerr << '\r' << std::string(drawn_, ' ') << '\r';
  }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void draw(double done) {
    constexpr int kWidth = 30;
    const std::string line =
        fmt::format("Calibrating [{:{}}] {:3.0f}%",
                    std::string(static_cast<size_t>(done * kWidth), '#'), kWidth, 100 * done);
    drawn_ = line.size();
    std::cerr << '\r' + line;
  }

 private:
  size_t drawn_ = 0;
};

}  // namespace

Outcome calibrate_command(const Arguments& arguments) {
  CalibrateOptions options = arguments.calibrate;
  ProgressBar bar;
  if (os::is_terminal(stderr)) options.progress = [&bar](double done) { bar.draw(done); };
  const CalibrationResult result = calibrate(options);
  return {arguments.json ? to_json(result) + '\n' : to_text(result)};
}

}  // namespace ridgeline::cli
