#pragma once

#include "check.h"

// The same keys on every run with the same PRIMS_SEED, which run_with_seed.cmake sets.
inline void fill_with_random_keys(int* keys, int count) {
  const char* seed = getenv("PRIMS_SEED");
  CHECK_EQ(seed != nullptr, true);
  unsigned state = atoi(seed);
  for (int i = 0; i < count; ++i) {
    state = state * 1664525u + 1013904223u;
    keys[i] = static_cast<int>(state);
  }
}
