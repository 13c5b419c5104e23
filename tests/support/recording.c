#include "tests/support/recording.h"

#include "base/cursor.h"
#include "base/file.h"
#include "tests/support/check.h"

#include <fcntl.h>

void recording_load(struct recording *recording, const char *name)
{
    AUTO_FREE char *path =
        name[0] == '/' ? xstrdup(name) : xasprintf("%s/recordings/%s", shared_folder(), name);
    AUTO_CLOSE int fd = -1;
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    assert_ok(file_open_regular(AT_FDCWD, path, &fd));
    assert_ok(file_read_all(fd, SIZE_MAX, &bytes, &size));
    struct {
        uint64_t magic, size, attr_size, attrs_at, attrs_size, data_at, data_size;
    } header;
    require(bytes && size > sizeof header);
    memcpy(&header, bytes, sizeof header);

    *recording = (struct recording){0};
    for (uint64_t at = 0; at < header.attrs_size; at += header.attr_size) {
        struct perf_event_attr attr = {0};
        memcpy(&attr, bytes + header.attrs_at + at, PERF_ATTR_SIZE_VER2);
        if (attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            recording->layout = record_layout_of(&attr);
    }
    struct perf_event_header record;
    for (uint64_t at = 0; at < header.data_size; at += record.size) {
        memcpy(&record, bytes + header.data_at + at, sizeof record);
        if (record.type < 64) // the rest are perf's own
            vector_push(&recording->records,
                        memcpy(xcalloc(record.size, 1), bytes + header.data_at + at, record.size));
    }
}

void recording_free(struct recording *recording)
{
    vector_each (record, &recording->records)
        free(*record);
    vector_free(&recording->records);
}
