/* Runs known pairs one instruction at a time. For each shape it prints the mean instructions of a pair, and how many
 * of them lock or enter the kernel. The library's allocator takes a lock, so those cover allocation too. A pair that
 * blocks signals, as the library does around its cold work, ends the program. */

#include "work.h"

#include <caliper/cali.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { SIBLINGS = 1000, LEVELS = 100, TRAP_FLAG = 0x100 };

#define TWENTY "_of_a_template_class"

static char names[SIBLINGS][8];
static cali_id_t iteration;
static volatile long instructions, locks, system_calls;

static void on_step(int signal, siginfo_t *details, void *context) {
    (void)signal, (void)details;
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    instructions++;
    while (*code == 0x66 || (*code & 0xf0) == 0x40) code++;
    /* An exchange with memory locks without the prefix. */
    locks += *code == 0xf0 || ((*code & 0xfe) == 0x86 && code[1] >> 6 != 3);
    /* Some machines have no clock that a process can read by itself. */
    system_calls += code[0] == 0x0f && code[1] == 0x05 && registers[REG_RAX] != SYS_clock_gettime;
}

FRAME static void set_trap_flag(long flag) {
    __asm__ volatile("pushfq; andq %0, (%%rsp); orq %1, (%%rsp); popfq" ::"i"(~TRAP_FLAG), "r"(flag) : "cc", "memory");
}

static void named(const char *name) {
    CALI_MARK_BEGIN(name);
    CALI_MARK_END(name);
}

static void literal(int index) { (void)index, named("solve"); }
static void buffer(int index) { (void)index, named(names[100]); }
static void sibling(int index) { named(names[100 + 23 * index]); }

static void long_name(int index) {
    (void)index, named(TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY);
}

static void iterate(int index) {
    cali_begin_int(iteration, index);
    cali_end(iteration);
}

/* It shows that the counting sees a system call. */
static void ask_kernel(int index) { (void)index, getppid(); }

static void step(const char *shape, void (*pair)(int), int pairs) {
    instructions = locks = system_calls = 0;
    for (int index = 0; index < pairs; index++) pair(index);
    set_trap_flag(TRAP_FLAG);
    for (int index = 0; index < pairs; index++) pair(index);
    set_trap_flag(0);
    printf("%s_instructions %ld\n%s_locks %ld\n%s_system_calls %ld\n", shape, instructions / pairs, shape, locks, shape,
           system_calls);
}

static void *on_thread(void *unused) {
    step("thread", literal, 2);
    return unused;
}

int main(void) {
    CHECK(sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL) == 0);
    for (int index = 0; index < SIBLINGS; index++) snprintf(names[index], sizeof *names, "r%d", index);
    CALI_MARK_BEGIN("main");
    step("literal", literal, 2);
    step("buffer", buffer, 2);
    step("long", long_name, 2);
    iteration = cali_make_loop_iteration_attribute("main");
    step("iteration", iterate, 2);
    for (int index = 0; index < SIBLINGS; index++) named(names[index]);
    step("siblings", sibling, 32);
    for (int level = 0; level < LEVELS; level++) CALI_MARK_BEGIN("level");
    step("deep", literal, 2);
    for (int level = 0; level < LEVELS; level++) CALI_MARK_END("level");
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, on_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    step("control", ask_kernel, 2);
    CALI_MARK_END("main");
    return 0;
}
