/* Naming the work: by the program's own functions where it reports them, and otherwise by the call that ends it. */
#include "recorder.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

/* A function that is called this often, and is this short on average, counts as part of its caller. */
#define THROTTLE_CALLS 1000
#define THROTTLE_BELOW_NS 10000

static const char FUNCTION[] = "function", CALLER[] = "caller";

static int find_module(struct dl_phdr_info *module, size_t size, void *wanted) {
    struct site *site = wanted;
    uintptr_t offset = (uintptr_t)site->address - module->dlpi_addr;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            site->module = module->dlpi_name;
            site->offset = offset;
            return 1;
        }
    }
    return 0;
}

static bool is_runtime(const char *module) {
    static const char *const prefixes[] = {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx",  "libomp.",
                                           "libomp-", "libiomp", "libc.",    "libc-",      "libpthread", "libtracetruth"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (!strncmp(basename(module), prefixes[i], strlen(prefixes[i]))) return true;
    return false;
}

struct site *site_at(struct thread *t, const void *address, const char *sort) {
    uint64_t hash = ((uintptr_t)address ^ (uintptr_t)sort << 7) * UINT64_C(0x9E3779B97F4A7C15);
    struct site **bucket = &t->sites[(hash >> 32) % SITE_BUCKETS], *site;
    for (site = *bucket; site; site = site->next)
        if (site->address == address && site->sort == sort) return site;
    site = checked(malloc(sizeof *site));
    *site = (struct site){address, sort, "", .id = t->site_count++, .next = *bucket};
    if (address && dl_iterate_phdr(find_module, site)) {
        site->in_runtime = is_runtime(site->module);
        char *path = realpath(*site->module ? site->module : "/proc/self/exe", NULL);
        site->module = path ? path : checked(strdup(site->module));
    }
    if (sort != CALLER) note(t, "site\t%d\t%s\t%zu\t%s\n", site->id, sort, (size_t)site->offset, site->module);
    return *bucket = site;
}

struct search {
    struct thread *t;
    const void *found;
};

static _Unwind_Reason_Code try_frame(struct _Unwind_Context *context, void *state) {
    struct search *search = state;
    const void *address = (const void *)_Unwind_GetIP(context);
    if (site_at(search->t, address, CALLER)->in_runtime) return _URC_NO_REASON;
    search->found = address;
    return _URC_END_OF_STACK;
}

/* The return address itself, or behind Fortran's bindings and the like, the program's nearest one on the stack.
   NULL if a tail call has left none there. */
const void *program_address(struct thread *t, const void *address) {
    if (address && !site_at(t, address, CALLER)->in_runtime) return address;
    struct search search = {t, NULL};
    _Unwind_Backtrace(try_frame, &search);
    return search.found;
}

void push(struct thread *t, struct frame frame) {
    size_t depth = t->top - t->frames + 1;
    if (depth == t->room) t->frames = checked(realloc(t->frames, (t->room *= 2) * sizeof frame));
    frame.entered_ns = t->now.wall_ns;
    *(t->top = t->frames + depth) = frame;
    if (frame.region) bracket(t, ENTER, frame.region, t->now);
    t->since = t->now;
}

void pop(struct thread *t) {
    if (t->top == t->frames) return;
    if (t->top->region) bracket(t, LEAVE, t->top->region, t->now);
    t->top--;
    t->since = t->now;
}

/* Ends the present stretch of work, after what is planted in it. If the call at `address` names the stretch, its
   region is entered, back at the stretch's start, and is returned for the caller to leave. */
struct site *end_work(struct thread *t, const void *address, const char *sort) {
    struct site *owner = t->top->owner, *named = NULL;
    if (!t->top->waits && !owner && address) owner = named = site_at(t, address, sort);
    stamp(t);
    if (!t->top->waits) count_work(t->now.wall_ns - t->since.wall_ns);
    if (named) {
        bracket(t, ENTER, named, t->since);
        count_visit(t, named);
    }
    if (owner && !t->top->waits) plant(t, owner);
    t->since = t->now;
    return named;
}

void close_work(struct thread *t, const void *address, const char *sort) {
    struct site *named = end_work(t, address, sort);
    if (named) bracket(t, LEAVE, named, t->now);
}

static void throttle(struct thread *t, struct site *site) {
    if (site->throttled || is_in_plan(site)) return;
    site->throttled = true;
    note(t, "throttled\t%d\n", site->id);
}

/* The hooks of -finstrument-functions. */
EXPORTED void __cyg_profile_func_enter(void *function, void *caller) {
    struct thread *t = this_thread();
    if (!t || t->in_mpi) return;
    struct site *site = site_at(t, function, FUNCTION);
    /* Its first calls are its caller's work too, and must get their share of what is planted there. */
    if (!is_in_plan(site) && site->known_brief) throttle(t, site);
    if (site->throttled) return;
    end_work(t, NULL, NULL);
    push(t, (struct frame){site, site});
    count_visit(t, site);
}

EXPORTED void __cyg_profile_func_exit(void *function, void *caller) {
    struct thread *t = this_thread();
    if (!t || t->in_mpi) return;
    struct site *site = site_at(t, function, FUNCTION);
    struct frame *own = t->top;
    /* A longjmp leaves functions without their hook. */
    while (!site->throttled && own->region != site && own->region && own->region->sort == FUNCTION) own--;
    if (own->region != site) return;
    end_work(t, NULL, NULL);
    site->total_ns += t->now.wall_ns - own->entered_ns;
    while (t->top >= own) pop(t);
    if (++site->calls >= THROTTLE_CALLS && site->total_ns < site->calls * THROTTLE_BELOW_NS) throttle(t, site);
}
