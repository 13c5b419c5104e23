#include "tools/optimize/building.h"

#include "aggregator/formats/autofdo.h"
#include "base/clock.h"
#include "base/text.h"
#include "tools/optimize/running/progress.h"
#include "tools/optimize/running/watch.h"

#include <errno.h>

#define FROM_SCRATCH "--build needs a command that compiles all of it again, such as make -B"

const char *toolchain_name(enum toolchain toolchain)
{
    static const char *const NAMES[] = {[TOOLCHAIN_UNKNOWN] = "the compiler",
                                        [TOOLCHAIN_GCC] = "GCC",
                                        [TOOLCHAIN_CLANG] = "clang",
                                        [TOOLCHAIN_RUSTC] = "rustc"};
    return NAMES[toolchain];
}

struct error *building_check_job(const struct job *job)
{
    for (const char *at = job->logs; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr("!\"#$&'()*,;<>?[\\]`{|}", *at))
            return error_new("CFLAGS cannot carry a path such as %s; give --keep a directory whose "
                             "path has no spaces or shell characters",
                             job->logs);
    }
    return NULL;
}

enum toolchain building_guess_toolchain(const struct job *job)
{
    bool names_clang =
        strstr(job->options->build, "CC=clang") || text_starts_with(job->options->build, "clang") ||
        (strstr(getenv("CC") ?: "", "clang") && strstr(getenv("CXX") ?: "", "clang"));
    return names_clang ? TOOLCHAIN_CLANG : TOOLCHAIN_UNKNOWN;
}

// Setting a variable takes the place of a build's own default, which is most often -O2.
static void add_flags(string_list *environment, const char *name, const char *usual,
                      const char *ours)
{
    vector_push(environment, xasprintf("%s=%s %s", name, getenv(name) ?: usual, ours));
}

// What makes the profile more exact. The first build is the measure of the gain, and so has none.
static const char *exactness_flags(const struct build *build, enum build_purpose purpose)
{
    if (build->toolchain == TOOLCHAIN_CLANG && purpose != BUILD_PLAINLY)
        return build->goes_by_lines ? " -fdebug-info-for-profiling"
                                    : " -fpseudo-probe-for-profiling";
    if (build->toolchain == TOOLCHAIN_GCC && purpose == BUILD_FOR_RECORDING)
        return " " AUTOFDO_RECORDING_FLAGS;
    return "";
}

static void list_flags(const struct build *build, enum build_purpose purpose,
                       string_list *environment)
{
    static const char *const PROFILE_FLAGS[] = {[TOOLCHAIN_GCC] = AUTOFDO_FLAGS " -fauto-profile",
                                                [TOOLCHAIN_CLANG] = "-fprofile-sample-use",
                                                [TOOLCHAIN_RUSTC] = "-Zprofile-sample-use"};
    enum toolchain toolchain = build->toolchain;
    AUTO_FREE char *use = purpose == BUILD_WITH_PROFILE
                              ? xasprintf(" %s=%s", PROFILE_FLAGS[toolchain], build->profile)
                              : xstrdup("");
    AUTO_FREE char *c_use =
        xasprintf("%s%s", exactness_flags(build, purpose), toolchain == TOOLCHAIN_RUSTC ? "" : use);
    const char *rust_use = toolchain == TOOLCHAIN_RUSTC ? use : "";
    AUTO_FREE char *compiling = xasprintf("-g%s", c_use);
    // With link-time optimisation, the profile is read again when linking.
    AUTO_FREE char *linking = xasprintf("-Wl,--emit-relocs -Wl,--build-id%s", c_use);
    AUTO_FREE char *rust = xasprintf(
        "-Cdebuginfo=1 -Cstrip=none -Csymbol-mangling-version=v0 -Clink-arg=-Wl,--emit-relocs%s",
        rust_use);
    add_flags(environment, "CFLAGS", "-O2", compiling);
    add_flags(environment, "CXXFLAGS", "-O2", compiling);
    add_flags(environment, "LDFLAGS", "", linking);
    add_flags(environment, "RUSTFLAGS", "", rust);
    // Only a nightly rustc takes -Z options without this.
    if (*rust_use)
        vector_push(environment, xstrdup("RUSTC_BOOTSTRAP=1"));
}

struct error *building_run(struct build *build, const struct job *job, enum build_purpose purpose)
{
    const char *profile = purpose == BUILD_WITH_PROFILE ? build->profile : NULL;
    AUTO(string_list_free) string_list environment = {0};
    list_flags(build, purpose, &environment);
    AUTO(watch_deinit) struct watch watch = {.fd = -1};
    if (profile)
        TRY(watch_add(&watch, profile));
    AUTO_FREE char *log = xasprintf("%s/%s", job->logs, profile ? "rebuild.txt" : "build.txt");
    AUTO_FREE char *shown_log = job_shown_path(log);
    progress_set("building %s", profile ? "with the profile" : "without a profile");
    build->started_at = clock_ns(CLOCK_REALTIME_COARSE);
    struct error *error = child_run_tool(
        "the build", (char *[]){"sh", "-c", (char *)job->options->build, NULL}, &environment, log);
    if (error)
        return error->code ? error : error_append(error, "; %s has its output", shown_log);
    if (profile && !watch_saw(&watch, 0))
        return error_new("the build did not read the profile, so it compiled nothing or ignored "
                         "%s. " FROM_SCRATCH ", and that takes its flags from the environment each "
                         "time; CMake does so only with --fresh",
                         build->toolchain == TOOLCHAIN_RUSTC ? "RUSTFLAGS" : "CFLAGS and CXXFLAGS");
    return NULL;
}

struct error *building_check_rebuilt(const struct build *build, const char *path)
{
    AUTO_FREE char *shown = job_shown_path(path);
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(errno, "the build did not make %s", shown);
    if (timespec_ns(status.st_ctim) < build->started_at)
        return error_new("the build left %s as it was; " FROM_SCRATCH, shown);
    return NULL;
}
