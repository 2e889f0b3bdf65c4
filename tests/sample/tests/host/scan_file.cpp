// The reference scan, against the worked example in the file that the command line names.
#include "check.h"
#include "reference.h"

int main(int, char** arguments) {
  FILE* file = fopen(arguments[1], "r");
  int items[32], expected[32], sums[32];
  const int count = read_list(file, items);
  CHECK_EQ(read_list(file, expected), count);
  reference::exclusive_sum(items, sums, count);
  for (int i = 0; i < count; ++i) CHECK_EQ(sums[i], expected[i]);
}
