#include "tally.h"

template __attribute__((global)) void tally<0>(Manner);
