#include "base/labels.h"

#include <fnmatch.h>

enum {
    LONGEST_LABEL = 1024
};

static char **find(const string_list *labels, const char *key, size_t length)
{
    vector_each (label, labels) {
        if (strncmp(*label, key, length) == 0 && (*label)[length] == '=')
            return label;
    }
    return NULL;
}

const char *labels_get(const string_list *labels, const char *key)
{
    char **label = find(labels, key, strlen(key));
    return label ? *label + strlen(key) + 1 : NULL;
}

void labels_remove(string_list *labels, const char *key)
{
    char **label = find(labels, key, strcspn(key, "="));
    if (!label)
        return;
    free(*label);
    size_t index = (size_t)(label - labels->items);
    vector_remove(labels, index);
}

static void put(string_list *labels, const char *label)
{
    labels_remove(labels, label);
    string_set_add(labels, label);
}

void labels_set(string_list *labels, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    AUTO_FREE char *label = xasprintf("%s=%.*s", key, LONGEST_LABEL, value);
    put(labels, label);
}

void labels_add(string_list *labels, const string_list *added)
{
    vector_each (label, added)
        put(labels, *label);
}

bool labels_match(const string_list *labels, const string_list *patterns)
{
    vector_each (pattern, patterns) {
        size_t length = strcspn(*pattern, "=");
        char **label = find(labels, *pattern, length);
        if (!label || fnmatch(*pattern + length + 1, *label + length + 1, 0) != 0)
            return false;
    }
    return true;
}

struct error *labels_check(const char *option, const string_list *words)
{
    vector_each (word, words) {
        const char *sign = strchr(*word, '=');
        if (!sign || sign == *word || !sign[1] || strlen(*word) > LONGEST_LABEL)
            return error_new("%s needs KEY=VALUE, of up to %d bytes, not '%.80s'", option,
                             LONGEST_LABEL, *word);
    }
    return NULL;
}
