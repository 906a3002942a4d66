// REFERENCE FILE: calls tessera_reference on the arrays in FILE, in place.
//
// The file holds the numbers of inputs and of outputs as int64_t, a tessera_array_t for each array,
// and then each array's doubles.

#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tessera_reference.h"

int main(int argc, char** argv) {
  struct stat status;
  int file = argc == 2 ? open(argv[1], O_RDWR) : -1;
  void* bytes = MAP_FAILED;
  if (file >= 0 && fstat(file, &status) == 0) {
    bytes = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  if (bytes == MAP_FAILED) {
    fprintf(stderr, "%s is a reference for 'tessera test', which passes it one file\n", argv[0]);
    return 2;
  }

  int64_t* counts = (int64_t*)bytes;
  int64_t total = counts[0] + counts[1];
  tessera_array_t* arrays = (tessera_array_t*)(counts + 2);
  double* data = (double*)(arrays + total);
  for (int64_t i = 0; i < total; ++i) {
    arrays[i].data = data;
    data += arrays[i].size;
  }
  tessera_reference(arrays, arrays + counts[0]);
  return 0;
}
