#include "aggregator/formats/json.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO_FREE char *printable = text_printable(text);
    return json_string(printable);
}

json_t *json_count(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *json_estimate(double value)
{
    return json_count(value < (double)INT64_MAX ? (uint64_t)value : INT64_MAX);
}

json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

const char *json_text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}
