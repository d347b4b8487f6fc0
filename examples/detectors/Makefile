# Debian's libopen-trace-format2-dev has no otf2-config, and gives the library another name.
CFLAGS += -O2 -Wall $(shell otf2-config --cflags 2>/dev/null)
LDLIBS += $(shell (otf2-config --ldflags && otf2-config --libs) 2>/dev/null || echo -lopen-trace-format2)

slowest_rank: slowest_rank.c
