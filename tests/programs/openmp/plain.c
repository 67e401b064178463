/* Has no annotations. Thread 0 works for 20 ms while thread 1 waits. */

#include "truth.h"

int main(void) {
    double start = now();
    lopsided(2, 20);
    printf("length %.9f\n", now() - start);
}
