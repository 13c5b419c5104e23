// spe_packets FILE: prints the offset, kind, index and payload of each packet of a raw SPE trace.
#include "collector/perf/spe/packets.h"
#include "tests/support/check.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static const char *const names[] = {[SPE_BAD] = "bad",         [SPE_PADDING] = "padding",
                                        [SPE_END] = "end",         [SPE_TIMESTAMP] = "timestamp",
                                        [SPE_ADDRESS] = "address", [SPE_COUNTER] = "counter",
                                        [SPE_CONTEXT] = "context", [SPE_OPERATION] = "operation",
                                        [SPE_EVENTS] = "events",   [SPE_DATA_SOURCE] = "source"};
    static uint8_t bytes[1 << 20];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    require(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    for (struct spe_stream stream = {cursor_over(bytes, size), size}; cursor_left(&stream.in);) {
        size_t offset = size - cursor_left(&stream.in);
        struct spe_packet packet = spe_next_packet(&stream);
        printf("%zu %s %u %" PRIu64 "\n", offset, names[packet.kind], packet.index, packet.payload);
    }
    return 0;
}
