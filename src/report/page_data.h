// What the HTML page shows, as the JSON that its scripts in page/ read.
#pragma once

#include <span>
#include <string>

#include "ridgeline/report.h"

namespace ridgeline {

// Every string in it is printable. Throws InputError if there are no reports.
std::string page_data(std::span<const Report> reports);

}  // namespace ridgeline
