/* A detector in C: it reads OTF2, and reports the regions in which some ranks take a tenth longer than the median.
 *
 *   make -C examples/detectors
 *   tracetruth bench smoke --detector examples/detectors/slowest_rank_c.toml --out out
 */
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES = 1 << 16, MOST_RANKS = 1 << 16, MOST_DEPTH = 256 };
static const double SLOWER = 1.1, LEAST_SHARE = 0.01;

static char *strings[MOST_NAMES];
static struct {
    OTF2_StringRef name;
    double *ticks; /* Exclusive time by rank; NULL unless it is the user's own code. */
    int is_user;
} regions[MOST_NAMES];
static OTF2_LocationRef main_threads[MOST_RANKS];
static uint32_t ranks;
static double runtime_ticks;

struct stack {
    uint32_t rank, depth;
    OTF2_RegionRef open[MOST_DEPTH];
    OTF2_TimeStamp since;
};

static void require(int holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        exit(1);
    }
}

static OTF2_CallbackCode on_string(void *data, OTF2_StringRef self, const char *text) {
    require(self < MOST_NAMES, "too many strings");
    strings[self] = strdup(text);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_region(void *data, OTF2_RegionRef self, OTF2_StringRef name, OTF2_StringRef canonical,
                                   OTF2_StringRef description, OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t first, uint32_t last) {
    require(self < MOST_NAMES && name < MOST_NAMES, "too many regions");
    regions[self].name = name;
    regions[self].is_user = paradigm == OTF2_PARADIGM_USER || paradigm == OTF2_PARADIGM_COMPILER;
    return OTF2_CALLBACK_SUCCESS;
}

/* This group lists each world rank's main thread. */
static OTF2_CallbackCode on_group(void *data, OTF2_GroupRef self, OTF2_StringRef name, OTF2_GroupType type,
                                  OTF2_Paradigm paradigm, OTF2_GroupFlag flags, uint32_t count,
                                  const uint64_t *members) {
    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS && paradigm == OTF2_PARADIGM_MPI) {
        require(count <= MOST_RANKS, "too many ranks");
        memcpy(main_threads, members, count * sizeof *members);
        ranks = count;
    }
    return OTF2_CALLBACK_SUCCESS;
}

static void charge_open_region(struct stack *stack, OTF2_TimeStamp now) {
    if (stack->depth > 0) {
        double *ticks = regions[stack->open[stack->depth - 1]].ticks;
        if (ticks) ticks[stack->rank] += now - stack->since;
        runtime_ticks += (double)(now - stack->since) / ranks;
    }
    stack->since = now;
}

static OTF2_CallbackCode on_enter(OTF2_LocationRef location, OTF2_TimeStamp now, uint64_t position, void *data,
                                  OTF2_AttributeList *attributes, OTF2_RegionRef region) {
    struct stack *stack = data;
    require(stack->depth < MOST_DEPTH && region < MOST_NAMES, "regions are nested too deeply, or not defined");
    charge_open_region(stack, now);
    stack->open[stack->depth++] = region;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_leave(OTF2_LocationRef location, OTF2_TimeStamp now, uint64_t position, void *data,
                                  OTF2_AttributeList *attributes, OTF2_RegionRef region) {
    struct stack *stack = data;
    charge_open_region(stack, now);
    if (stack->depth > 0) stack->depth--;
    return OTF2_CALLBACK_SUCCESS;
}

static void read_definitions(OTF2_Reader *reader) {
    uint64_t count;
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, on_region);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, on_group);
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, NULL);
    require(OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count) == OTF2_SUCCESS, "bad definitions");
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    for (int region = 0; region < MOST_NAMES; region++)
        if (regions[region].is_user && ranks > 0) regions[region].ticks = calloc(ranks, sizeof(double));
}

static void read_events(OTF2_Reader *reader) {
    uint64_t count;
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, on_enter);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, on_leave);
    for (uint32_t rank = 0; rank < ranks; rank++) OTF2_Reader_SelectLocation(reader, main_threads[rank]);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_Reader_OpenEvtFiles(reader);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        struct stack stack = {.rank = rank};
        OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, main_threads[rank]);
        /* Local definitions come first: they map this location's region numbers to the global ones. */
        OTF2_DefReader *local = OTF2_Reader_GetDefReader(reader, main_threads[rank]);
        if (local) {
            OTF2_Reader_ReadAllLocalDefinitions(reader, local, &count);
            OTF2_Reader_CloseDefReader(reader, local);
        }
        OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, &stack);
        require(OTF2_Reader_ReadAllLocalEvents(reader, events, &count) == OTF2_SUCCESS, "bad events");
        OTF2_Reader_CloseEvtReader(reader, events);
    }
    OTF2_EvtReaderCallbacks_Delete(callbacks);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_json_string(const char *text) {
    putchar('"');
    for (; *text; text++)
        printf(*text == '"' || *text == '\\' || (unsigned char)*text < ' ' ? "\\u%04x" : "%c", *text);
    putchar('"');
}

static void report_if_imbalanced(const char *name, const double *ticks) {
    static double sorted[MOST_RANKS];
    static int findings;
    double mean = 0;
    for (uint32_t rank = 0; rank < ranks; rank++) mean += (sorted[rank] = ticks[rank]) / ranks;
    qsort(sorted, ranks, sizeof *sorted, ascending);
    double most = sorted[ranks - 1], limit = SLOWER * (sorted[(ranks - 1) / 2] + sorted[ranks / 2]) / 2;
    if (most <= limit || most - mean <= LEAST_SHARE * runtime_ticks) return;
    printf("%s\n  {\"kind\": \"imbalance\", \"region\": ", findings++ ? "," : "");
    print_json_string(name);
    printf(", \"ranks\": [");
    for (uint32_t rank = 0, listed = 0; rank < ranks; rank++)
        if (ticks[rank] > limit) printf("%s%u", listed++ ? ", " : "", rank);
    printf("]}");
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: slowest_rank TRACE.otf2");
    OTF2_Reader *reader = OTF2_Reader_Open(argv[1]);
    require(reader != NULL, "cannot open the trace");
    OTF2_Reader_SetSerialCollectiveCallbacks(reader);
    read_definitions(reader);
    read_events(reader);
    OTF2_Reader_Close(reader);
    printf("{\"format\": 1, \"findings\": [");
    for (int region = 0; region < MOST_NAMES; region++)
        if (regions[region].ticks) report_if_imbalanced(strings[regions[region].name], regions[region].ticks);
    printf("]}\n");
    return 0;
}
