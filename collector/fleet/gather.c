#include "collector/fleet/gather.h"

#include "collector/fleet/ledger.h"
#include "collector/fleet/tree.h"

#include <pthread.h>

struct work {
    const struct piece_filter *filter;
    pthread_mutex_t lock; // guards all below
    struct tree_walk walk;
    struct u64_map ledger;
    struct profile *sum;
    struct gathering *gathering;
    string_list *warnings;
};

// False if the file must not be added.
static bool admit(struct work *work, const char *path, const struct piece_file *file,
                  const struct error *error)
{
    struct gathering *gathering = work->gathering;
    gathering->files++;
    gathering->compacted_files += tree_is_compacted(path);
    enum ledger_verdict verdict = error ? LEDGER_PARTLY_KNOWN : ledger_enter(&work->ledger, file);
    gathering->doubles += verdict == LEDGER_KNOWN;
    gathering->damaged += verdict == LEDGER_PARTLY_KNOWN;
    if (verdict == LEDGER_PARTLY_KNOWN)
        vector_push(work->warnings,
                    xasprintf("%s is left out: %s", path, error ? error->message : LEDGER_OVERLAP));
    if (verdict != LEDGER_NEW || file->parts.count < 2)
        return false;
    provenance_add(&gathering->provenance, &file->parts.items[0].provenance);
    return true;
}

// A binary that ran under several sets of labels has a part for each, of the same pieces.
static void add_parts(struct profile *sum, struct piece_file *file)
{
    AUTO(profile_clear) struct profile whole = {0};
    vector_each (part, &file->parts) {
        vector_each (binary, &part->profile.binaries)
            provenance_add(&(*binary)->provenance, &part->provenance);
        profile_absorb(&whole, &part->profile);
    }
    const struct provenance *most = &file->parts.items[0].provenance;
    vector_each (binary, &whole.binaries) {
        struct provenance *own = &(*binary)->provenance;
        own->pieces = own->pieces < most->pieces ? own->pieces : most->pieces;
        own->recorded_ms =
            own->recorded_ms < most->recorded_ms ? own->recorded_ms : most->recorded_ms;
    }
    profile_absorb(sum, &whole);
}

static void take_file(struct work *work, const char *path, struct profile *sum)
{
    AUTO(piece_file_clear) struct piece_file file = {0};
    AUTO_ERROR struct error *error = piece_read(path, work->filter, &file);
    pthread_mutex_lock(&work->lock);
    bool is_admitted = admit(work, path, &file, error);
    pthread_mutex_unlock(&work->lock);
    if (is_admitted)
        add_parts(sum, &file);
}

static void *take_single_pieces(void *argument)
{
    struct work *work = argument;
    struct profile own = {0};
    pthread_mutex_lock(&work->lock);
    for (char *path; (path = tree_next(&work->walk)); free(path)) {
        pthread_mutex_unlock(&work->lock);
        if (!tree_is_compacted(path))
            take_file(work, path, &own);
        pthread_mutex_lock(&work->lock);
    }
    profile_absorb(work->sum, &own);
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

struct compacted {
    char *path;
    uint64_t pieces;
};

static int largest_first(const void *left, const void *right)
{
    const struct compacted *a = left, *b = right;
    return COMPARE(b->pieces, a->pieces) ?: strcmp(a->path, b->path);
}

// A later compaction holds all of an earlier one, so the largest go first.
static void take_compacted(struct work *work)
{
    AUTO(tree_walk_deinit) struct tree_walk walk = {.roots = work->walk.roots};
    AUTO_VECTOR VECTOR(struct compacted) files = {0};
    for (char *path; (path = tree_next(&walk)); free(path)) {
        if (!tree_is_compacted(path))
            continue;
        struct piece_heading heading = {0};
        piece_read_heading(path, &heading);
        vector_push(&files, (struct compacted){xstrdup(path), heading.pieces});
    }
    vector_sort(&files, largest_first);
    vector_each (file, &files) {
        take_file(work, file->path, work->sum);
        free(file->path);
    }
}

void gather_pieces(const string_list *roots, const struct piece_filter *filter, size_t threads,
                   struct profile *sum, struct gathering *gathering, string_list *warnings)
{
    struct work work = {filter,  PTHREAD_MUTEX_INITIALIZER, {.roots = roots}, {0}, sum, gathering,
                        warnings};
    take_compacted(&work);
    AUTO_VECTOR VECTOR(pthread_t) helpers = {0};
    for (pthread_t helper; helpers.count + 1 < threads &&
                           pthread_create(&helper, NULL, take_single_pieces, &work) == 0;)
        vector_push(&helpers, helper);
    take_single_pieces(&work);
    vector_each (helper, &helpers)
        pthread_join(*helper, NULL);
    vector_each (binary, &sum->binaries)
        binary_limit_counts(*binary);
    vector_each (message, &work.walk.unreadable)
        vector_push(warnings, xstrdup(*message));
    tree_walk_deinit(&work.walk);
    u64_map_clear(&work.ledger);
}
