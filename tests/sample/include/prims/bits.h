#pragma once

#include "prims/config.h"

namespace prims {

// How many groups of a given size it takes to hold some items.
PRIMS_HOST_DEVICE constexpr unsigned ceil_div(unsigned count, unsigned size) {
  return count / size + (count % size != 0);
}

// A mask of the lowest `width` bits, up to a whole word.
PRIMS_HOST_DEVICE constexpr unsigned low_bits(int width) {
  return width >= 32 ? ~0u : (1u << width) - 1;
}

}  // namespace prims
