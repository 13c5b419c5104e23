// One executable or library, and what was counted in it.
#pragma once

#include "aggregator/model/call_sites.h"
#include "aggregator/model/context_tree.h"
#include "aggregator/model/provenance.h"
#include "aggregator/model/worth.h"
#include "elf/image.h"

// A binary is known by its build ID, or where it has none by the file itself; never by name.
struct binary_id {
    char *build_id;         // "" if there is none
    enum elf_origin origin; // ORIGIN_FILE unless it is kernel code
    uint64_t layout;        // see elf_image_layout(); 0 for kernel code and a file never opened

    // The rest is zero where there is a build ID.
    uint64_t device, inode;
    uint64_t size, modified_ns; // of a file that was opened
    uint64_t incarnation;       // of one that was not; see binary_id_set_generation()

    uint64_t tenant; // see struct tenancy; not stored, and 0 but in a spooling recorder
};

// All of an ID but its build ID, in the form and the order that profiles store.
struct packed_binary_id {
    uint64_t numbers[5];
};

enum {
    BINARY_PATH_LIMIT = 8
};

struct binary {
    struct binary_id id;
    string_list paths; // where it was seen: the first few in byte order, and at least one
    uint64_t samples;  // whose instruction pointer lay in it
    struct trace_table traces;
    uint64_t presummed; // observations that came pre-aggregated, with no stack to tie them to
    struct trace_table plain_samples; // samples without a branch stack
    struct context_tree contexts;     // of the samples that also had a call chain
    struct worth worth;               // of each count in `traces`, `plain_samples` and `contexts`
    struct trace_table control_samples;

    // Not stored in profiles.
    struct elf_image *image;       // NULL if no matching file is open
    char *problem;                 // why not, if we tried
    struct call_sites *call_sites; // while contexts are counted
    bool lacks_call_sites;
    struct provenance provenance; // of the counts that came from pieces
};

// The result borrows the image's build ID.
struct binary_id binary_id_of(const struct elf_image *image);
struct packed_binary_id binary_id_pack(const struct binary_id *id);
// The result borrows `build_id`.
struct binary_id binary_id_unpack(char *build_id, struct packed_binary_id packed);
int binary_id_compare(const struct binary_id *a, const struct binary_id *b);
// A new string that differs between binaries, for file names.
char *binary_id_tag(const struct binary_id *id);

// For a file with no build ID that was never opened. The path and the inode's generation tell apart
// files that reused an inode number, or have none.
static inline void binary_id_set_generation(struct binary_id *id, const char *path,
                                            uint64_t generation)
{
    id->incarnation = hash_text(path) + generation;
}

static inline uint64_t binary_id_generation(const struct binary_id *id, const char *path)
{
    return id->incarnation - hash_text(path);
}

static inline bool binary_is_kernel_code(const struct binary *binary)
{
    return binary->id.origin != ORIGIN_FILE;
}

static inline bool binary_is_kernel_core(const struct binary *binary)
{
    return binary_is_kernel_code(binary) && binary->id.origin != ORIGIN_MODULE;
}

// Whether it is user code that is known only from the records of its mappings.
static inline bool binary_was_never_opened(const struct binary *binary)
{
    return !binary_is_kernel_code(binary) && !binary->id.layout;
}

bool binary_matches(const struct binary *binary, const struct elf_image *image);
void binary_add_path(struct binary *binary, const char *path);
// Takes over `image`, which must match, and keeps the better of it and the one already held.
void binary_offer_image(struct binary *binary, struct elf_image *image);
// Makes sure that `image` is still this binary, trying its paths if need be. If that fails, `image`
// is NULL and `problem` says why.
void binary_refresh_image(struct binary *binary);

struct branch_totals {
    uint64_t observed;
    double executions; // the estimate of how many branches really ran
};

struct branch_totals binary_branch_totals(const struct binary *binary);
// The CPU time that its plain samples stand for.
double binary_sampled_nanoseconds(const struct binary *binary);
// Why its contexts cannot stand for its counts, or NULL if they can.
const char *binary_lack_of_contexts(const struct binary *binary);
bool binary_was_hit(const struct binary *binary);
// Prepares to add counts of another worth: rescales the binary's counts to the greatest common
// divisor of both worths, so nothing is rounded. Returns the multipliers for the new counts.
struct worth binary_share_worth(struct binary *binary, struct worth added);
// Adds the counts and paths of `from`, each at its worth.
void binary_add_counts(struct binary *binary, const struct binary *from);
// Makes its branches stand for `factor` times as many executions.
void binary_reweigh(struct binary *binary, double factor);
// Trades counts for worth until optimisers can add and multiply them within 64 bits.
void binary_limit_counts(struct binary *binary);
void binary_reset_counts(struct binary *binary);
// As binary_add_counts(), but leaves `from` with no counts, and takes its image if that helps.
void binary_absorb(struct binary *binary, struct binary *from);
void binary_destroy(struct binary *binary);
