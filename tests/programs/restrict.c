/* `restrict probe` succeeds if perf_event_open is allowed.
 * `restrict CALLS PROGRAM...` runs a program as a container would: CALLS, which may hold
 * `perf`, `unshare` and `close_range`, names the system calls that fail with EPERM. */

#include "work.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void deny(unsigned call) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(int argc, char **argv) {
    enum { CLOSE_RANGE = 436 };
    if (argc == 2) {
        struct perf_event_attr event = {
            .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
        return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
    }
    CHECK(argc > 2);
    if (strstr(argv[1], "perf")) deny(SYS_perf_event_open);
    if (strstr(argv[1], "unshare")) deny(SYS_unshare);
    if (strstr(argv[1], "close_range")) deny(CLOSE_RANGE);
    CHECK(execvp(argv[2], argv + 2) == 0);
}
