// Packaging scripts read the version from the header's text. So does this test, as it runs: the
// header can change and leave this program the same.
#include "check.h"

int main() {
  FILE* header = fopen(INCLUDE "/prims/version.h", "r");
  CHECK_EQ(header != nullptr, true);
  int parts = 0, number = 0;
  char line[200];
  while (fgets(line, sizeof line, header)) {
    if (sscanf(line, "#define PRIMS_VERSION_%*s %d", &number) == 1) ++parts;
  }
  CHECK_EQ(parts, 3);
}
