// A program with no GPU code. It lists its libraries and counts its threads.
#include <stdio.h>
#include <string.h>

static void print_lines(const char *path, const char *wanted) {
  char line[4096];
  FILE *file = fopen(path, "r");
  while (fgets(line, sizeof line, file))
    if (strstr(line, wanted)) fputs(line, stdout);
  fclose(file);
}

int main(void) {
  print_lines("/proc/self/maps", ".so");
  print_lines("/proc/self/status", "Threads:");
  return 3;
}
