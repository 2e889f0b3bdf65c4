#include "prims/thread_reduce.h"

#include "check.h"
#include "reference.h"

int main() {
  const int items[] = {3, 1, 4, 1, 5};
  for (int valid = 0; valid <= 5; ++valid) {
    CHECK_EQ(prims::thread_reduce(items, valid, 0, prims::Sum{}), reference::sum(items, valid));
  }

  const auto product = [](int left, int right) { return left * right; };
  CHECK_EQ(prims::thread_reduce(items, 5, 1, product), 60);
  CHECK_EQ(prims::thread_reduce(items, 3, 1, product), 12);
}
