#include "tools/record/tenants.h"

#include "collector/process/selection.h"

uint64_t tenants_enter(struct tenants *tenants, pid_t pid)
{
    tenants->namespace_root = tenants->namespace_root ?: selector_find_namespace_root();
    AUTO_FREE char *directory = selector_directory_of(tenants->namespace_root, pid);
    if (!directory)
        return 0;
    uint64_t number = hash_text(directory) | 1;
    struct u64_slot *slot = u64_map_insert(&tenants->by_number, number);
    if (!slot->pointer) {
        struct tenant *tenant = slot->pointer = xcalloc(1, sizeof *tenant);
        tenant->directory = TAKE(directory);
        pods_label_cgroup(tenants->pods, tenant->directory, &tenant->labels);
    }
    u64_map_insert(&tenants->numbers_by_pid, (uint32_t)pid)->count = number;
    return number;
}

uint64_t tenants_recall(struct tenants *tenants, pid_t pid)
{
    if (!u64_map_find(&tenants->numbers_by_pid, (uint32_t)pid))
        tenants_enter(tenants, pid);
    return u64_map_insert(&tenants->numbers_by_pid, (uint32_t)pid)->count;
}

const struct tenant *tenants_get(const struct tenants *tenants, uint64_t number)
{
    static const struct tenant unknown = {.directory = ""};
    return u64_map_pointer(&tenants->by_number, number) ?: (const void *)&unknown;
}

void tenants_relabel(struct tenants *tenants)
{
    u64_map_each (slot, &tenants->by_number) {
        struct tenant *tenant = slot->pointer;
        if (pods_find(tenants->pods, tenant->directory))
            pods_label_cgroup(tenants->pods, tenant->directory, &tenant->labels);
    }
}

void tenants_keep_only(struct tenants *tenants, const struct u64_map *wanted)
{
    struct u64_map kept = {0};
    u64_map_each (slot, &tenants->by_number) {
        struct tenant *tenant = slot->pointer;
        if (u64_map_find(wanted, slot->key)) {
            u64_map_insert(&kept, slot->key)->pointer = tenant;
            continue;
        }
        free(tenant->directory);
        string_list_free(&tenant->labels);
        free(tenant);
    }
    u64_map_clear(&tenants->by_number);
    u64_map_clear(&tenants->numbers_by_pid);
    tenants->by_number = kept;
}

void tenants_deinit(struct tenants *tenants)
{
    tenants_keep_only(tenants, &(struct u64_map){0});
    free(tenants->namespace_root);
}
