// The reference sort, against every worked example in a folder.
#include <glob.h>

#include "check.h"
#include "reference.h"

int main() {
  glob_t cases;
  CHECK_EQ(glob(CASES "/*.txt", 0, nullptr, &cases), 0);
  for (size_t index = 0; index < cases.gl_pathc; ++index) {
    FILE* file = fopen(cases.gl_pathv[index], "r");
    int keys[32], expected[32];
    const int count = read_list(file, keys);
    CHECK_EQ(read_list(file, expected), count);
    reference::sort(keys, count);
    for (int i = 0; i < count; ++i) CHECK_EQ(keys[i], expected[i]);
    fclose(file);
  }
}
