// Has the runtime read a module from a buffer, as a program with a loader of its own would.
// Usage: own_loader IMAGE BASE TARGET...; the table is the first thing in the image.
#include <gpupgo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct module {
  uint64_t base;
  size_t size;
  char bytes[1 << 16];
};

static int read_module(void *context, uint64_t address, void *buffer, size_t size) {
  const struct module *module = context;
  uint64_t offset = address - module->base;
  if (offset > module->size || size > module->size - offset) return 1;
  memcpy(buffer, module->bytes + offset, size);
  return 0;
}

int main(int count, char **arguments) {
  static struct module module;
  FILE *file = fopen(arguments[1], "rb");
  module.size = fread(module.bytes, 1, sizeof module.bytes, file);
  module.base = strtoull(arguments[2], NULL, 0);
  for (int i = 3; i < count; ++i)
    printf("%d\n", gpupgo_add_table(arguments[i], module.base, read_module, &module));
  return fclose(file);
}
