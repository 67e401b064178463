/* Starts a ConfigManager after its first team, stops and starts it between teams, and forks. */

#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "truth.h"

static void measure(cali_ConfigManager *manager, const char *name) {
    double start = now();
    cali_ConfigManager_start(manager);
    CALI_MARK_BEGIN(name);
    lopsided(2, 10);
    CALI_MARK_END(name);
    cali_ConfigManager_stop(manager);
    printf("%s.length %.9f\n", name, now() - start);
    fflush(stdout);
}

int main(void) {
    lopsided(2, 0);
    cali_ConfigManager manager;
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, "openmp-report(output=report)");
    measure(&manager, "first");
    CALI_MARK_BEGIN("unseen");
    lopsided(2, 30);
    CALI_MARK_END("unseen");
    measure(&manager, "second");
    cali_ConfigManager_flush(&manager);
    if (fork() == 0) {
        measure(&manager, "child");
        cali_ConfigManager_flush(&manager);
        exit(0);
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
