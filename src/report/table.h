// Aligned columns and figures with units, for text that people read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

class Table {
 public:
  struct Column {
    std::string title;
    bool is_figure = false;  // Figures are aligned to the right.
  };

  explicit Table(std::vector<Column> columns);

  // One cell for each column.
  void add_row(std::vector<std::string> cells);

  // A line of its own under the last row.
  void add_note(std::string_view note);

  std::string to_string() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string notes;
  };

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

// Escapes control characters, so that a name from a file can neither break a line nor steer the
// terminal.
std::string printable(std::string_view text, bool keep_newlines = false);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Three digits and an SI prefix: "1.25 GB", "310 us".
std::string format_quantity(double value, std::string_view unit);
inline std::string format_bytes(double bytes) { return format_quantity(bytes, "B"); }
std::string format_seconds(double seconds);

}  // namespace ridgeline
