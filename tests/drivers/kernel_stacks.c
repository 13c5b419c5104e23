// kernel_stacks DIR ROOT [VMLINUX]: writes into DIR the profiles of a kernel that ROOT/proc and
// ROOT/sys describe. Each line of input is a branch stack, oldest first: FROM TO FROM TO...
#include "aggregator/count/aggregator.h"
#include "aggregator/export/publish.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/preagg.h"
#include "collector/perf/kernel/kernel_code.h"
#include "tests/support/check.h"

static void emit_stack(char *line, const struct event_sink *sink)
{
    AUTO_VECTOR VECTOR(struct branch) stack = {0};
    for (uint64_t from; (from = strtoull(line, &line, 16));)
        vector_insert(&stack, 0, (struct branch){{from}, {strtoull(line, &line, 16)}, 0});
    require(stack.count);
    event_emit(sink,
               &(struct event){.kind = EVENT_SAMPLE,
                               .sample = {0, stack.items[0].to, true, stack.count, stack.items}});
}

int main(int argc, char **argv)
{
    require(argc >= 3);
    AUTO(kernel_code_deinit) struct kernel_code code;
    assert_ok(kernel_code_init(&code, argv[2], (struct vmlinux_search){.path = argv[3]}));
    AUTO(profile_clear) struct profile profile = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, true);
    aggregator.kernel = true;
    struct event_sink sink = aggregator_sink(&aggregator);
    kernel_code_announce(&code, &sink);
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;)
        emit_stack(line, &sink);
    aggregator_finish(&aggregator);

    AUTO(result_list_free) result_list results = {0};
    struct publish_options options = {
        .directory = argv[1], .formats = format_bit(&FDATA_FORMAT) | format_bit(&PREAGG_FORMAT)};
    AUTO(publication_close) struct publication publication = {.options = &options};
    assert_ok(publish(&publication, &(struct run_description){.source = "stacks", .kernel = true},
                      &profile, &results));
    return 0;
}
