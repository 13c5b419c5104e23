#include "elf/flow_ahead.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    FUNCTIONS_FOR_A_THREAD = 100,
};

struct work {
    struct flow_cache *cache;
    VECTOR(const struct function *) functions; // one part of each; decoding it decodes all
    _Atomic size_t next;
};

static void *decode_some(void *argument)
{
    struct work *work = argument;
    struct flow_cache own = *work->cache; // shares the flows, but not the decoder
    AUTO_ERROR struct error *error = decoder_create(own.table->image->machine, &own.decoder);
    if (error)
        return NULL;
    for (size_t next; (next = work->next++) < work->functions.count;)
        flow_cache_get(&own, work->functions.items[next]);
    own.decoder->destroy(own.decoder);
    return NULL;
}

void flow_decode_ahead(struct flow_cache *cache, bool *wanted, size_t threads)
{
    struct work work = {.cache = cache};
    const struct function *functions = cache->table->functions.items;
    for (uint32_t first = 0; first < cache->table->functions.count; first++) {
        if (!wanted[first])
            continue;
        vector_push(&work.functions, &functions[first]);
        uint32_t part = first;
        do
            wanted[part] = false;
        while ((part = functions[part].next_part) != first);
    }
    AUTO_VECTOR VECTOR(pthread_t) others = {0};
    pthread_t other;
    for (size_t i = 1; i < threads && i < work.functions.count / FUNCTIONS_FOR_A_THREAD &&
                       pthread_create(&other, NULL, decode_some, &work) == 0;
         i++)
        vector_push(&others, other);
    if (others.count)
        decode_some(&work);
    vector_each (thread, &others)
        pthread_join(*thread, NULL);
    vector_free(&work.functions);
}
