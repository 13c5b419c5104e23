#include "aggregator/formats/llvm.h"

#include "base/text.h"

static char *command_for(const char *path, const struct binary_result *result)
{
    // Cargo and the kernel's make run the compiler in other directories.
    AUTO_FREE char *real_path = realpath(path, NULL);
    AUTO_FREE char *word = text_shell_word(path), *absolute = text_shell_word(real_path ?: path);
    if (binary_is_kernel_code(result->binary))
        return xasprintf("make LLVM=1 CLANG_AUTOFDO_PROFILE=%s", absolute);
    // Only a nightly rustc takes -Z options without that variable.
    if (result->language == LANGUAGE_RUST)
        return xasprintf("RUSTC_BOOTSTRAP=1 rustc -Zprofile-sample-use=%s", absolute);
    return xasprintf(
        "clang -fprofile-sample-use=%s%s%s", word,
        result->has_probes ? " -fpseudo-probe-for-profiling" : "",
        result->is_flow_sensitive ? " -mllvm -enable-fs-discriminator -mllvm -profile-isfs" : "");
}

void llvm_advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    if (next_step_declines_go(step, result))
        return;
    next_step_rebuild(step, result, command_for(path, result));
    if (!result->has_probes && !result->is_flow_sensitive && result->branches &&
        result->language == LANGUAGE_OTHER && !binary_is_kernel_code(result->binary))
        next_step_note(step,
                       "clang gains most with -fpseudo-probe-for-profiling in both builds, and "
                       "a recording with --call-graph");
}
