#include "aggregator/helpers.h"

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

struct helper {
    struct helpers *all;
    pthread_t thread;
    struct tally tally;
    _Atomic size_t bytes;
};

struct helpers {
    struct tally *own;
    struct batch filling;
    size_t count;
    struct helper threads[HELPER_LIMIT];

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
    struct helper *helper = context;
    struct helpers *helpers = helper->all;
    pthread_mutex_lock(&helpers->lock);
    while (!helpers->ending) {
        if (!helpers->full.count) {
            pthread_cond_wait(&helpers->work, &helpers->lock);
            continue;
        }
        struct batch batch = helpers->full.items[--helpers->full.count];
        helpers->busy++;
        pthread_mutex_unlock(&helpers->lock);
        count_batch(&helper->tally, &batch);
        helper->bytes = tally_bytes(&helper->tally);
        pthread_mutex_lock(&helpers->lock);
        vector_push(&helpers->empty, batch);
        helpers->busy--;
        pthread_cond_signal(&helpers->done);
    }
    pthread_mutex_unlock(&helpers->lock);
    return NULL;
}

struct helpers *helpers_create(struct tally *own)
{
    struct helpers *helpers = xcalloc(1, sizeof *helpers);
    helpers->own = own;
    pthread_mutex_init(&helpers->lock, NULL);
    pthread_cond_init(&helpers->work, NULL);
    pthread_cond_init(&helpers->done, NULL);
    return helpers;
}

void helpers_add_thread(struct helpers *helpers)
{
    if (helpers->count == HELPER_LIMIT)
        return;
    struct helper *helper = &helpers->threads[helpers->count];
    *helper = (struct helper){helpers, .tally.is_private = true};
    helpers->count += pthread_create(&helper->thread, NULL, help, helper) == 0;
}

size_t helpers_count(const struct helpers *helpers)
{
    return helpers ? helpers->count : 0;
}

size_t helpers_bytes(const struct helpers *helpers)
{
    size_t bytes = 0;
    for (size_t i = 0; i < helpers_count(helpers); i++)
        bytes += helpers->threads[i].bytes;
    return bytes;
}

static void pass_on(struct helpers *helpers)
{
    pthread_mutex_lock(&helpers->lock);
    // Two for each, so that none runs dry while we count one ourselves.
    if (helpers->full.count < 2 * helpers->count) {
        vector_push(&helpers->full, helpers->filling);
        helpers->filling =
            helpers->empty.count ? helpers->empty.items[--helpers->empty.count] : (struct batch){0};
        pthread_cond_signal(&helpers->work);
    }
    pthread_mutex_unlock(&helpers->lock);
    count_batch(helpers->own, &helpers->filling);
}

void helpers_submit(struct helpers *helpers, const struct locator *locator,
                    const struct sample_event *sample)
{
    struct batch *batch = &helpers->filling;
    size_t count = sample->branch_count;
    // The parts of a window must meet in one tally to pass for one witness.
    if (batch->entries.count + batch->stacks.count >=
        (sample->is_continuation ? BATCH_ENTRY_LIMIT : BATCH_ENTRIES))
        pass_on(helpers);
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

void helpers_wait(struct helpers *helpers)
{
    count_batch(helpers->own, &helpers->filling);
    pthread_mutex_lock(&helpers->lock);
    while (helpers->busy || helpers->full.count)
        pthread_cond_wait(&helpers->done, &helpers->lock);
    pthread_mutex_unlock(&helpers->lock);
}

void helpers_hand_in(struct helpers *helpers)
{
    helpers_wait(helpers);
    for (size_t i = 0; i < helpers->count; i++) {
        tally_hand_in(&helpers->threads[i].tally, helpers->own);
        helpers->threads[i].bytes = 0;
    }
}

void helpers_destroy(struct helpers *helpers)
{
    helpers_hand_in(helpers);
    pthread_mutex_lock(&helpers->lock);
    helpers->ending = true;
    pthread_cond_broadcast(&helpers->work);
    pthread_mutex_unlock(&helpers->lock);
    for (size_t i = 0; i < helpers->count; i++)
        pthread_join(helpers->threads[i].thread, NULL);
    vector_push(&helpers->empty, helpers->filling);
    vector_each (batch, &helpers->empty) {
        vector_free(&batch->stacks);
        vector_free(&batch->entries);
    }
    vector_free(&helpers->empty);
    vector_free(&helpers->full);
    free(helpers);
}
