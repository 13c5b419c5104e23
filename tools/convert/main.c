#include "collector/fleet/compact.h"
#include "tools/common/console.h"
#include "tools/convert/outputs.h"

#include <inttypes.h>
#include <signal.h>

const char console_program[] = "p2b-convert";

static struct error *compact(const struct options *options)
{
    struct compaction compaction = {0};
    struct error *error = compact_pieces(options->compacted, &compaction);
    console_warn_of_each(&compaction.warnings);
    string_list_free(&compaction.warnings);
    if (!error && !options->quiet)
        console_say("compacted %" PRIu64 " files into %" PRIu64, compaction.removed,
                    compaction.written);
    return error;
}

int main(int argc, char **argv)
{
    (void)argc;
    AUTO(options_deinit) struct options options = {0};
    AUTO(inputs_deinit) struct inputs inputs = {0};
    if (console_error(options_parse(&options, argv)))
        return 1;
    if (options.listing.is_wanted)
        return console_error(listing_print(&options));
    // Make failed writes return errors, so that temporary files get cleaned up.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (options.compacted)
        return console_error(compact(&options));
    return console_error(outputs_check(&options)) ||
           !inputs_read(&inputs, &options.paths, &options.input, options.formats != 0) ||
           console_error(write_outputs(&options, &inputs));
}
