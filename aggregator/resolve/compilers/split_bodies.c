#include "aggregator/resolve/compilers/split_bodies.h"

#include "aggregator/resolve/compilers/gcc_version.h"

#include <math.h>
#include <sys/param.h>

enum {
    // Of bodies copied into bodies. Each level may multiply the size of the profile.
    NESTING_LIMIT = 4,
};

struct head_calls {
    struct record *head;
    uint64_t count;
};

struct split_body {
    struct record *record;
    VECTOR(struct head_calls) heads;
    VECTOR(struct split_body *) callees; // whose heads were inlined into this one
    uint64_t calls;
    int nesting;
    enum {
        BODY_WAITING,
        BODY_IN_HAND,
        BODY_SHARED_OUT
    } state;
};

struct record *split_bodies_record(struct split_bodies *bodies, struct source_profile *profile,
                                   const char *name, uint64_t address)
{
    // Top-level records have site 0, so the address keeps a body apart from its function.
    struct record *record = source_profile_callee(profile, &profile->root, address, name);
    struct u64_slot *slot = u64_map_insert(&bodies->by_record, (uintptr_t)record);
    if (!slot->pointer) {
        struct split_body *body = xcalloc(1, sizeof *body);
        body->record = record;
        slot->pointer = body;
        vector_push(&bodies->all, body);
    }
    return record;
}

// NULL if the record is in a whole function.
static struct split_body *body_around(const struct split_bodies *bodies,
                                      const struct record *record)
{
    while (record->caller->caller)
        record = record->caller;
    return u64_map_pointer(&bodies->by_record, (uintptr_t)record);
}

void split_bodies_count_call(struct split_bodies *bodies, struct record *body, struct record *head,
                             uint64_t count)
{
    struct split_body *callee = body_around(bodies, body);
    callee->calls += count;
    if (!head || !count)
        return;
    vector_each (known, &callee->heads) {
        if (known->head == head) {
            known->count += count;
            return;
        }
    }
    vector_push(&callee->heads, (struct head_calls){head, count});
    struct split_body *caller = body_around(bodies, head);
    if (caller)
        vector_push(&caller->callees, callee);
}

// Rounds up, because a count of 0 says that the code never ran.
static uint64_t share_of(uint64_t count, double share)
{
    return share < 1 ? (uint64_t)ceil((double)count * share) : count;
}

// NOLINTBEGIN(misc-no-recursion): the depth of scopes is limited, and so is that of bodies

static void add_share(struct source_profile *profile, struct record *record,
                      const struct record *from, double share)
{
    record->is_written = true;
    record->gcc_version = from->gcc_version;
    record->total += share_of(from->total, share);
    vector_each (line, &from->lines) {
        struct source_line *joined = record_line(record, line->key);
        joined->count = MAX(joined->count, share_of(line->count, share));
        vector_each (target, &line->targets)
            source_line_add_target(joined, target->name, share_of(target->count, share));
    }
    vector_each (callee, &from->callees)
        add_share(profile, source_profile_callee(profile, record, (*callee)->site, (*callee)->name),
                  *callee, share);
}

static void erase(struct record *record)
{
    record->is_written = false;
    record_clear_lines(record);
    vector_each (callee, &record->callees)
        erase(*callee);
}

static void share_out(struct split_bodies *bodies, struct source_profile *profile,
                      struct split_body *body, int depth)
{
    if (body->state != BODY_WAITING || depth > NESTING_LIMIT)
        return;
    body->state = BODY_IN_HAND;
    vector_each (callee, &body->callees)
        share_out(bodies, profile, *callee, depth + 1);
    uint64_t left = body->calls;
    vector_each (calls, &body->heads) {
        struct split_body *caller = body_around(bodies, calls->head);
        if (caller &&
            (caller == body || caller->state == BODY_SHARED_OUT || body->nesting == NESTING_LIMIT))
            continue;
        if (caller)
            caller->nesting = MAX(caller->nesting, body->nesting + 1);
        add_share(profile, calls->head, body->record, (double)calls->count / (double)body->calls);
        left -= calls->count;
    }
    // Where GCC does not inline it again, the function itself needs those counts too.
    bool gets_all = profile->gcc_version < GCC_MERGES_UNUSED_INLINES || !body->calls;
    if (gets_all || left)
        add_share(profile, source_profile_callee(profile, &profile->root, 0, body->record->name),
                  body->record, gets_all ? 1 : (double)left / (double)body->calls);
    erase(body->record);
    body->state = BODY_SHARED_OUT;
}

// NOLINTEND(misc-no-recursion)

void split_bodies_rejoin(struct split_bodies *bodies, struct source_profile *profile)
{
    vector_each (body, &bodies->all)
        share_out(bodies, profile, *body, 0);
    vector_each (body, &bodies->all) {
        vector_free(&(*body)->heads);
        vector_free(&(*body)->callees);
        free(*body);
    }
    vector_free(&bodies->all);
    u64_map_clear(&bodies->by_record);
}
