#include "aggregator/count/tally_threads.h"

#include <pthread.h>

enum {
    BATCH_ENTRIES = 16384, // a quarter of a millisecond of counting
    BATCH_ENTRY_LIMIT = 64 * BATCH_ENTRIES,
};

struct queued_stack {
    const address_space *space;
    enum fate unknown;
    bool kernel, is_continuation;
    uint32_t weight, repeats;
    size_t count;
};

struct batch {
    VECTOR(struct queued_stack) stacks;
    VECTOR(struct branch) entries;
};

struct tally_thread {
    struct tally_threads *all;
    pthread_t thread;
    struct tally tally;
    _Atomic size_t bytes;
};

struct tally_threads {
    struct tally *own;
    struct batch filling;
    size_t count;
    struct tally_thread threads[TALLY_THREAD_LIMIT];

    pthread_mutex_t lock; // guards all below
    pthread_cond_t work, done;
    VECTOR(struct batch) full, empty;
    size_t busy;
    bool ending;
};

static void count_batch(struct tally *tally, struct batch *batch)
{
    const struct branch *entries = batch->entries.items;
    vector_each (stack, &batch->stacks) {
        tally_stack(
            tally,
            (struct locator){stack->space, .kernel = stack->kernel, .unknown = stack->unknown},
            &(struct sample_event){.branch_count = stack->count,
                                   .branches = entries,
                                   .weight = stack->weight,
                                   .repeats = stack->repeats,
                                   .is_continuation = stack->is_continuation});
        entries += stack->count;
    }
    batch->stacks.count = batch->entries.count = 0;
}

static void *help(void *context)
{
    struct tally_thread *helper = context;
    struct tally_threads *pool = helper->all;
    pthread_mutex_lock(&pool->lock);
    while (!pool->ending) {
        if (!pool->full.count) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        struct batch batch = pool->full.items[--pool->full.count];
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        count_batch(&helper->tally, &batch);
        helper->bytes = tally_bytes(&helper->tally);
        pthread_mutex_lock(&pool->lock);
        vector_push(&pool->empty, batch);
        pool->busy--;
        pthread_cond_signal(&pool->done);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct tally_threads *tally_threads_create(struct tally *own)
{
    struct tally_threads *pool = xcalloc(1, sizeof *pool);
    pool->own = own;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pthread_cond_init(&pool->done, NULL);
    return pool;
}

void tally_threads_add(struct tally_threads *pool)
{
    if (pool->count == TALLY_THREAD_LIMIT)
        return;
    struct tally_thread *helper = &pool->threads[pool->count];
    *helper = (struct tally_thread){pool, .tally.is_private = true};
    pool->count += pthread_create(&helper->thread, NULL, help, helper) == 0;
}

size_t tally_threads_count(const struct tally_threads *pool)
{
    return pool ? pool->count : 0;
}

size_t tally_threads_bytes(const struct tally_threads *pool)
{
    size_t bytes = 0;
    for (size_t i = 0; i < tally_threads_count(pool); i++)
        bytes += pool->threads[i].bytes;
    return bytes;
}

static void pass_on(struct tally_threads *pool)
{
    pthread_mutex_lock(&pool->lock);
    // Queue two batches per helper, so that none goes idle while this thread counts a batch.
    if (pool->full.count < 2 * pool->count) {
        vector_push(&pool->full, pool->filling);
        pool->filling =
            pool->empty.count ? pool->empty.items[--pool->empty.count] : (struct batch){0};
        pthread_cond_signal(&pool->work);
    }
    pthread_mutex_unlock(&pool->lock);
    count_batch(pool->own, &pool->filling);
}

void tally_threads_submit(struct tally_threads *pool, const struct locator *locator,
                          const struct sample_event *sample)
{
    struct batch *batch = &pool->filling;
    size_t count = sample->branch_count;
    // All samples of a look-ahead window must reach the same tally to count as one stack.
    if (batch->entries.count + batch->stacks.count >=
        (sample->is_continuation ? BATCH_ENTRY_LIMIT : BATCH_ENTRIES))
        pass_on(pool);
    vector_push(&batch->stacks, (struct queued_stack){locator->space, locator->unknown,
                                                      locator->kernel, sample->is_continuation,
                                                      sample->weight, sample->repeats, count});
    if (!count)
        return;
    vector_reserve(&batch->entries, batch->entries.count + count);
    memcpy(batch->entries.items + batch->entries.count, sample->branches,
           count * sizeof *sample->branches);
    batch->entries.count += count;
}

void tally_threads_wait(struct tally_threads *pool)
{
    if (!pool)
        return;
    count_batch(pool->own, &pool->filling);
    pthread_mutex_lock(&pool->lock);
    while (pool->busy || pool->full.count)
        pthread_cond_wait(&pool->done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void tally_threads_hand_in(struct tally_threads *pool)
{
    tally_threads_wait(pool);
    for (size_t i = 0; i < pool->count; i++) {
        tally_hand_in(&pool->threads[i].tally, pool->own);
        pool->threads[i].bytes = 0;
    }
}

void tally_threads_destroy(struct tally_threads *pool)
{
    tally_threads_hand_in(pool);
    pthread_mutex_lock(&pool->lock);
    pool->ending = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->count; i++)
        pthread_join(pool->threads[i].thread, NULL);
    vector_push(&pool->empty, pool->filling);
    vector_each (batch, &pool->empty) {
        vector_free(&batch->stacks);
        vector_free(&batch->entries);
    }
    vector_free(&pool->empty);
    vector_free(&pool->full);
    free(pool);
}
