#include "tools/report/layout.h"

#include "aggregator/formats/json.h"

static json_t *buckets_in(const struct heat *heat, const struct heat_section *section)
{
    json_t *pairs = json_array();
    uint64_t first = section->start.v / HEAT_LINE_BYTES;
    vector_each (bucket, &heat->buckets) {
        if (heat_section_of(heat, bucket->start) == section)
            json_array_append_new(
                pairs, json_pack("[oo]", json_count(bucket->start.v / HEAT_LINE_BYTES - first),
                                 json_count(bucket->count)));
    }
    return pairs;
}

void layout_add(json_t *row, const struct binary *binary, const struct function_table *table,
                bool with_buckets)
{
    AUTO(heat_deinit) struct heat lines, pages;
    heat_measure(&lines, binary, table);
    heat_coarsen(&pages, &lines, HEAT_PAGE_BYTES);
    json_t *sections = json_array();
    uint64_t code_bytes = 0;
    vector_each (section, &lines.sections) {
        code_bytes += section->end.v - section->start.v;
        json_t *entry = json_pack(
            "{so so so sf sf}", "name", json_text(section->name), "address",
            json_address(section->start.v), "bytes", json_count(section->end.v - section->start.v),
            "share", (double)section->count / (double)(lines.total ?: 1), "utilisation",
            (double)section->buckets_hit / (double)section->buckets);
        if (with_buckets)
            json_object_set_new(entry, "lines", buckets_in(&lines, section));
        json_array_append_new(sections, entry);
    }
    json_object_set_new(row, "sections", sections);
    json_object_set_new(row, "code",
                        json_pack("{so so so so so}", "bytes", json_count(code_bytes), "bytes_hit",
                                  json_count(lines.buckets.count * HEAT_LINE_BYTES), "pages_hit",
                                  json_count(pages.buckets.count), "hot_bytes",
                                  json_count(heat_buckets_holding(&lines, 0.99) * HEAT_LINE_BYTES),
                                  "hot_pages", json_count(heat_buckets_holding(&pages, 0.99))));
    if (lines.total)
        return;
    // Branches without the runs between them, as from Arm SPE, do not say what code ran.
    json_object_update_new(
        json_object_get(row, "code"),
        json_pack("{sn sn sn sn}", "bytes_hit", "pages_hit", "hot_bytes", "hot_pages"));
    for (size_t i = 0; i < json_array_size(sections); i++)
        json_object_update_new(json_array_get(sections, i),
                               json_pack("{sn sn}", "share", "utilisation"));
}
