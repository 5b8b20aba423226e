// Writes a GPU profile from a buffer, as a program that loads GPU code without HSA would.
//
//     own_loader IMAGE BASE TABLE TARGET...
//
// IMAGE is a copy of the module's memory after its last kernel, BASE is where that lay on the
// device, and TABLE is the address of its symbol __llvm_offload_prf_<id>. The counts are added to
// the profile of each TARGET, such as gfx942.
#include <gpupgo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct module {
  uint64_t base;
  size_t size;
  char *bytes;
};

// A real loader may copy straight from the device here.
static int read_module(void *context, uint64_t address, void *buffer, size_t size) {
  const struct module *module = context;
  uint64_t offset = address - module->base;
  if (offset > module->size || size > module->size - offset) return 1;
  memcpy(buffer, module->bytes + offset, size);
  return 0;
}

static int load(const char *path, struct module *module) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) return 0;
  module->size = ftell(file);
  module->bytes = malloc(module->size);
  rewind(file);
  return module->bytes && fread(module->bytes, module->size, 1, file) && !fclose(file);
}

int main(int count, char **arguments) {
  struct module module;
  if (count < 5) {
    fputs("usage: own_loader IMAGE BASE TABLE TARGET...\n", stderr);
    return 2;
  }
  if (!load(arguments[1], &module)) {
    perror(arguments[1]);
    return 1;
  }
  module.base = strtoull(arguments[2], NULL, 0);
  uint64_t table = strtoull(arguments[3], NULL, 0);

  int failed = 0;
  for (int i = 4; i < count; ++i) failed |= gpupgo_add_table(arguments[i], table, read_module, &module);
  free(module.bytes);
  // The profiles would be written at exit anyway. This way, the program learns of a failure.
  return gpupgo_write() || failed;
}
