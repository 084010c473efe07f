// Errors about names that the caller got wrong.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

// Levenshtein's, ignoring case. It takes quadratic time.
size_t edit_distance(std::string_view a, std::string_view b);

// Null if at least half of every name would have to change.
const std::string* nearest_name(std::string_view name, const std::vector<std::string>& known);

// "'a', 'b'", cut short if there are many.
std::string quote_names(const std::vector<std::string>& names);

// "there is no input 'mask_'; did you mean 'mask'? The inputs are 'ids', 'mask'"
std::string unknown_name_message(std::string_view kind, std::string_view name,
                                 const std::vector<std::string>& known);

}  // namespace ridgeline
