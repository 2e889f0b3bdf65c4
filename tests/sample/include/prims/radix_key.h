#pragma once

#include "prims/bits.h"

namespace prims {

constexpr int key_bits = 32;
constexpr int radix_passes = ceil_div(key_bits, radix_bits);

// A word that orders, unsigned, as `key` does signed.
PRIMS_HOST_DEVICE constexpr unsigned ordered_bits(int key) {
  return static_cast<unsigned>(key) ^ 0x80000000u;
}

PRIMS_HOST_DEVICE constexpr unsigned radix_digit(int key, int pass) {
  return (ordered_bits(key) >> (pass * radix_bits)) & low_bits(radix_bits);
}

}  // namespace prims
