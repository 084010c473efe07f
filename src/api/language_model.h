// Explaining a language model from its Hugging Face config.
#pragma once

#include "ridgeline/session.h"

namespace ridgeline {

bool is_config(const ModelSource& model);

// Throws ModelError for the path of a config.
void require_runnable(const ModelSource& model);

// Throws InputError for an option that only a config takes.
void refuse_what_if(const SessionOptions& options);

// The report for the workload's call, with its `language_model` section.
Report explain_config(const ModelSource& model, const SessionOptions& options,
                      const Workload& workload);

}  // namespace ridgeline
