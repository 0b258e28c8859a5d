// The `name=value` arguments of direct-bench, for the peers in C.
#include <stdlib.h>
#include <string.h>

static char **arguments;

static const char *text(const char *name) {
    size_t length = strlen(name);
    for (char **word = arguments; *word; word++)
        if (!strncmp(*word, name, length) && (*word)[length] == '=') return *word + length + 1;
    return "";
}

static long number(const char *name) { return atol(text(name)); }
