#include "aggregator/model/match.h"

#include "aggregator/model/build_id.h"
#include "base/text.h"
#include "elf/vmlinux.h"

static bool is_same_kind(const struct binary *recorded, const struct elf_image *image)
{
    return (recorded->id.origin == ORIGIN_MODULE) == (image->origin == ORIGIN_MODULE) &&
           binary_is_kernel_code(recorded) == elf_image_is_kernel(image);
}

static bool may_have_layout(const struct binary *recorded, const struct elf_image *image)
{
    return !recorded->id.layout || recorded->id.layout == elf_image_layout(image);
}

bool match_is_certain(const struct binary *recorded, const struct elf_image *image)
{
    const struct binary_id *id = &recorded->id;
    if (binary_matches(recorded, image))
        return true;
    if (!is_same_kind(recorded, image))
        return false;
    return build_id_matches(id->build_id, image->build_id) && may_have_layout(recorded, image);
}

struct error *match_adopt(struct profile *profile, struct binary *recorded,
                          const struct elf_image *image, struct binary **adopted)
{
    AUTO(elf_image_cleanup) struct elf_image *copy = elf_image_copy(image);
    if (!copy)
        return error_new("out of file descriptors (raise ulimit -n)");
    if (binary_is_kernel_code(recorded))
        TRY(vmlinux_set_origin(copy, recorded->id.origin));
    struct binary_id id = binary_id_of(copy);
    struct binary *binary = *adopted = profile_binary(profile, &id, recorded->paths.items[0]);
    if (binary != recorded)
        binary_absorb(binary, recorded);
    elf_image_close(binary->image);
    binary->image = TAKE(copy);
    return NULL;
}

bool match_is_namesake(const struct binary *recorded, const char *path)
{
    AUTO_FREE char *wanted = text_file_name(path);
    vector_each (seen, &recorded->paths) {
        AUTO_FREE char *name = text_file_name(*seen);
        if (strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

struct error *match_image(struct profile *profile, const struct elf_image *image,
                          const char *other_path, bool ignore_build_id, struct match *match)
{
    AUTO_VECTOR VECTOR(struct binary *) certain = {0};
    AUTO_VECTOR VECTOR(struct binary *) named = {0};
    vector_each (slot, &profile->binaries) {
        struct binary *binary = *slot;
        bool namesake = binary_is_kernel_core(binary) || match_is_namesake(binary, image->path) ||
                        match_is_namesake(binary, other_path);
        if (!binary_was_hit(binary))
            continue;
        if (match_is_certain(binary, image))
            vector_push(&certain, binary);
        else if (namesake && is_same_kind(binary, image) &&
                 (ignore_build_id || (!*binary->id.build_id && may_have_layout(binary, image))))
            vector_push(&named, binary);
    }
    // One input may list build IDs and another not, so a match by ID does not rule out the rest.
    *match = (struct match){0};
    vector_each (binary, &certain)
        TRY(match_adopt(profile, *binary, image, &match->binary));
    vector_each (binary, &named) {
        if (certain.count && *(*binary)->id.build_id)
            continue;
        match->namesakes++;
        TRY(match_adopt(profile, *binary, image, &match->binary));
    }
    return NULL;
}
