// The process's options, for calls that leave them open, as those of saved programs do.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "device/scalar.h"

namespace hybrid::ffi {

class Call;
using DefaultAttributes = std::map<std::string, std::variant<Index, std::string>>;

void set_default_attributes(DefaultAttributes attributes);
// Gives the call those that it lacks.
void add_default_attributes(Call& call);

}  // namespace hybrid::ffi
