/* The shortest annotated program. With -DPLAIN it is the same without the library. */

#include <stdio.h>

#ifndef PLAIN
#include <caliper/cali.h>
#endif

int main(void) {
#ifdef PLAIN
    puts("plain");
#else
    cali_begin_region("main");
    puts(cali_get_current_region_or("no region"));
    cali_end_region("main");
#endif
    return 0;
}
