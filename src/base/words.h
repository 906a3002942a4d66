// A list of strings, such as a command's arguments.

#ifndef TESSERA_BASE_WORDS_H_
#define TESSERA_BASE_WORDS_H_

#include "src/base/vec.h"

typedef TES_VEC(const char*) tes_words_t;

#endif  // TESSERA_BASE_WORDS_H_
