/* A plugin whose inner function is called NAME. */

#include "work.h"

FRAME static void NAME(double seconds) {
    volatile char frame[BYTES];
    frame[0] = 0;
    burn(seconds + frame[0]);
}

FRAME void enter(double seconds) { NAME(seconds); }
