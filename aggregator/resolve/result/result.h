// What came of each binary of a profile: the rows of the summary and of the closing report.
#pragma once

#include "aggregator/model/profile.h"
#include "aggregator/resolve/verdict/convergence.h"
#include "aggregator/resolve/verdict/self_check.h"
#include "base/system_paths.h"
#include "elf/language.h"

#define SHARE_THAT_MATTERS 0.05

struct binary_result {
    struct binary *binary;
    char *name;      // of its files, less the extension
    bool has_suffix; // in that name, to tell it from a namesake
    char *path;
    uint64_t branches; // as observed
    double executions; // the estimate of how many branches really ran
    double share;      // of all executions, or where there are none of the sampled time; 0 to 1
    bool named;        // by the user
    const char *later_build; // the file that the profile is for, if that is not this one
    struct convergence convergence;
    const counter_set *counters; // of the whole profile

    // Known once the binary has been analysed.
    bool analysed;
    struct coverage coverage;
    struct self_check check;
    enum symbol_source symbols;
    char *debug_file;
    enum language language;
    bool has_relocations; // when it was linked; they may have been stripped since
    bool translated;      // back to the binary that llvm-bolt made this one from
    counter_set dropped;
    // Of its profiles for compilers.
    bool has_probes, is_flow_sensitive;
    unsigned gcc_version; // that the user named; or 0
    string_list notes;

    string_list files;
    VECTOR(uint32_t) checksums; // of those, if they are in an output directory
    string_list unwritten;      // files that failed; earlier ones of these names stay
    char *problem;              // why a binary that should have files has none
};

// Whether it matters, and is no library of the system, so that the user is likely to build it.
static inline bool binary_result_is_the_users(const struct binary_result *result)
{
    return result->share >= SHARE_THAT_MATTERS && !path_is_system_library(result->path);
}

// By falling share.
typedef VECTOR(struct binary_result) result_list;

// NULL if that file got no counts.
static inline const struct binary_result *result_list_find(const result_list *results,
                                                           const struct elf_image *image)
{
    vector_each (result, results) {
        if (binary_matches(result->binary, image))
            return result;
    }
    return NULL;
}

static inline void binary_result_deinit(struct binary_result *result)
{
    free(result->name);
    free(result->path);
    free(result->debug_file);
    counters_clear(&result->dropped);
    string_list_free(&result->check.flaws);
    string_list_free(&result->notes);
    string_list_free(&result->files);
    vector_free(&result->checksums);
    string_list_free(&result->unwritten);
    free(result->problem);
}

static inline void result_list_free(result_list *results)
{
    vector_each (result, results)
        binary_result_deinit(result);
    vector_free(results);
}
