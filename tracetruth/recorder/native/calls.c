/* The brackets of every MPI call, and a plain wrapper for each function that `mpi.c` does not model. */
#include "recorder.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fruitless polls with less than this between them become one call, or a spinning rank would fill the disk. */
#define POLL_GAP_NS 500

void *real_function(const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    if (function) return function;
    fprintf(stderr, "tracetruth: the MPI library has no %s\n", name);
    abort();
}

/* The call lies inside the region of the work before it, so that a call path says which call it was. */
bool begin_call(struct call *call, const char *name, const void *caller) {
    struct thread *t = call->t = this_thread();
    if (!t || t->in_mpi) return false;
    t->in_mpi = true;
    int64_t since_ns = t->since.wall_ns;
    call->function = site_at(t, NULL, name);
    call->first = t->next;
    call->work = end_work(t, t->top->owner ? NULL : program_address(t, caller), "work");
    call->work_ns = t->now.wall_ns - since_ns;
    bracket(t, ENTER, call->function, t->now);
    return true;
}

/* Takes back the call's ENTERs, and moves the LEAVEs of the poll before it to now. */
static bool joined_last_poll(struct call *call) {
    struct thread *t = call->t;
    int brackets = call->work ? 2 : 1;
    if (call->first != t->after_idle_poll || t->next != call->first + brackets || call->work_ns >= POLL_GAP_NS) return false;
    if (t->stopped || call->first - t->window < brackets) return false;
    for (t->next = call->first; brackets; brackets--) {
        t->next[brackets - 1].time_ns = 0;
        t->next[-brackets].time_ns = t->now.wall_ns;
        t->next[-brackets].d = t->now.cpu_ns;
    }
    return true;
}

void end_call(struct call *call, bool idle_poll) {
    struct thread *t = call->t;
    if (!idle_poll || !t->after_idle_poll || !joined_last_poll(call)) {
        bracket(t, LEAVE, call->function, t->now);
        if (call->work) bracket(t, LEAVE, call->work, t->now);
    }
    t->after_idle_poll = idle_poll ? t->next : NULL;
    t->since = t->now;
    t->in_mpi = false;
}

/* `functions.h` is made from mpi.h. Every argument of MPI is an integer or a pointer, so a word passes it on. The
   wrappers are weak, and give way to those of `mpi.c`. */
typedef uintptr_t word;
#define PLAIN(name, parameters, arguments) WRAPPER(__attribute__((weak)), name, parameters, arguments, , )
#include "functions.h"
