// The one error convention: a function that can fail returns an error, or NULL on success, and
// gives results through trailing out-parameters. The caller owns the error.
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

struct error {
    int code;      // an errno value, or 0
    char *message; // names the cause and, where there is one, the next step
};

MUST_USE PRINTF_LIKE(1)
    __attribute__((returns_nonnull)) struct error *error_new(const char *format, ...);
// The message is followed by ": " and the text for `code`.
MUST_USE PRINTF_LIKE(2)
    __attribute__((returns_nonnull)) struct error *error_errno(int code, const char *format, ...);

// Both return `error` itself with text added, and pass NULL through.
MUST_USE PRINTF_LIKE(2) struct error *error_prefix(struct error *error, const char *format, ...);
MUST_USE PRINTF_LIKE(2) struct error *error_append(struct error *error, const char *format, ...);

// Keeps the earlier of two errors, either of which may be NULL, and frees the other.
MUST_USE struct error *error_first(struct error *earlier, struct error *later);
void error_free(struct error *error);

static inline void error_cleanup(struct error **error)
{
    error_free(*error);
}
#define AUTO_ERROR __attribute__((cleanup(error_cleanup)))

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
