#pragma once

#include "prims/config.h"

namespace prims {

struct Sum {
  PRIMS_HOST_DEVICE int operator()(int left, int right) const { return left + right; }
};

// Folds the first `valid` items into `total`. The rest may hold anything.
template <int Size, class T, class Op>
PRIMS_HOST_DEVICE T thread_reduce(const T (&items)[Size], int valid, T total, Op op) {
  for (int i = 0; i < Size; ++i) {
    if (i < valid) total = op(total, items[i]);
  }
  return total;
}

}  // namespace prims
