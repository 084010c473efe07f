// A report as one page: the files of page/, which the build embeds, around the report's data.
#include <algorithm>
#include <fstream>

#include "base/embedded.h"
#include "base/fail.h"
#include "base/os/staged_file.h"
#include "report/page_data.h"
#include "ridgeline/format.h"

namespace ridgeline {

std::span<const EmbeddedFile> page_files();

namespace {

std::string_view page_file(std::string_view name) {
  return std::ranges::find(page_files(), name, &EmbeddedFile::name)->text;
}

void fill(std::string& page, std::string_view placeholder, std::string_view text) {
  page.replace(page.find(placeholder), placeholder.size(), text);
}

// Inside a script element, only a "<" can start something that ends or changes it.
std::string inert(std::string_view json) {
  std::string result;
  result.reserve(json.size());
  for (const char letter : json) {
    if (letter == '<') {
      result += "\\u003c";
    } else {
      result += letter;
    }
  }
  return result;
}

// A slip on the command line must not put a page in the place of a model or a device.
bool may_replace(const std::filesystem::path& path) {
  std::error_code unused;
  const std::filesystem::file_status status = std::filesystem::status(path, unused);
  if (!std::filesystem::exists(status)) return true;
  if (!std::filesystem::is_regular_file(status)) return false;
  if (path.extension() == ".html" || path.extension() == ".htm") return true;
  std::string start(page_file("page.html").find('\n'), '\0');
  std::ifstream file(path);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  return file.is_open() && (file.gcount() == 0 || page_file("page.html").starts_with(start));
}

}  // namespace

std::string to_html(std::span<const Report> reports) {
  std::string script;
  for (const char* name : {"common.js", "roofline.js", "charts.js", "steps.js", "page.js"}) {
    script += page_file(name);
  }
  std::string page(page_file("page.html"));
  fill(page, "{{script}}", script);
  fill(page, "{{style}}", page_file("page.css"));
  fill(page, "{{data}}",
       inert(page_data(reports)));  // Last, as a name may look like a placeholder.
  return page;
}

std::string to_html(const Report& report) { return to_html(std::span(&report, 1)); }

void save_html(std::span<const Report> reports, const std::filesystem::path& path) {
  if (!may_replace(path)) {
    fail<InputError>("{} exists and is not a page; give the page a file name that ends in .html",
                     path.string());
  }
  os::StagedFile(path, {to_html(reports)}).commit();
}

void save_html(const Report& report, const std::filesystem::path& path) {
  save_html(std::span(&report, 1), path);
}

}  // namespace ridgeline
