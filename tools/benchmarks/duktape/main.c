// main SCRIPT SEED ROUNDS: runs the script in Duktape, and prints what its `main` returns.
#include "duktape.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static char source[1 << 16];
    FILE *file = argc == 4 ? fopen(argv[1], "r") : NULL;
    if (!file)
        return 2;
    size_t size = fread(source, 1, sizeof source, file);
    fclose(file);
    duk_context *context = duk_create_heap_default();
    duk_eval_lstring_noresult(context, source, size);
    duk_get_global_string(context, "main");
    duk_push_number(context, strtod(argv[2], NULL));
    duk_push_number(context, strtod(argv[3], NULL));
    int failed = duk_pcall(context, 2);
    puts(duk_safe_to_string(context, -1));
    duk_destroy_heap(context);
    return failed;
}
