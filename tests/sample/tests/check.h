// All the test framework there is: a larger one would take longer to compile than the tests.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK_EQ(actual, expected) check_equal((actual), (expected), #actual, __FILE__, __LINE__)

inline void check_equal(long long actual, long long expected, const char* what, const char* file,
                        int line) {
  if (actual == expected) return;
  printf("%s:%d: error: %s is %lld, expected %lld\n", file, line, what, actual, expected);
  exit(1);
}

// Reads a count and then that many numbers. Returns the count.
template <int Capacity>
int read_list(FILE* file, int (&items)[Capacity]) {
  int count = 0;
  CHECK_EQ(file != nullptr, true);
  CHECK_EQ(fscanf(file, "%d", &count), 1);
  CHECK_EQ(count > 0 && count <= Capacity, true);
  for (int i = 0; i < count; ++i) CHECK_EQ(fscanf(file, "%d", &items[i]), 1);
  return count;
}
