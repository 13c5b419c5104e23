#include "tools/record/metrics.h"

#include "base/output_file.h"
#include "collector/sources.h"

static void print_heading(FILE *out, const char *name, const char *help)
{
    const char *end = strrchr(name, '_');
    fprintf(out, "# HELP p2b_%s %s\n# TYPE p2b_%s %s\n", name, help, name,
            strcmp(end, "_total") == 0 ? "counter" : "gauge");
}

struct error *metrics_write(const struct metrics *metrics, int directory, const char *name,
                            const char *path)
{
    const struct {
        const char *name;
        double value;
        const char *help;
    } rows[] = {
        {"pieces_written_total", (double)metrics->pieces_written, "Pieces put into the spool."},
        {"pieces_dropped_total", (double)metrics->pieces_dropped,
         "Pieces removed from a full spool."},
        {"failures_total", (double)metrics->failures,
         "Recordings that failed, and pieces that could not be written."},
        {"samples_total", (double)metrics->samples, "Samples or windows in the pieces."},
        {"branches_total", (double)metrics->branches, "Branches in the pieces."},
        {"records_lost_total", (double)metrics->records_lost, "Records lost to full buffers."},
        {"calls_cut_short_total", (double)metrics->calls_cut_short,
         "System calls that a stop made return early."},
        {"recorded_seconds_total", (double)metrics->recorded_ms / 1000, "Time spent recording."},
        {"cpu_seconds_total", (double)metrics->cpu_ms / 1000, "CPU time of the recorder."},
        {"last_piece_timestamp_seconds", (double)metrics->last_piece_at,
         "When the last piece was written, or 0."},
        {"pods_timestamp_seconds", (double)metrics->pods_written_at,
         "When the list of pods that was last read was written, or 0."},
        {"selected_cgroups", (double)metrics->selected_cgroups,
         "Cgroups that were selected for the last recording."},
        {"spool_pieces", (double)metrics->spool.pieces, "Pieces that wait in the spool."},
        {"spool_bytes", (double)metrics->spool.bytes, "The size of those."},
    };
    AUTO_FREE char *temporary = xasprintf(".%s.unfinished", name);
    unlinkat(directory, temporary, 0);
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open_at(&file, directory, temporary, name, path));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        print_heading(file.stream, rows[i].name, rows[i].help);
        fprintf(file.stream, "p2b_%s %.15g\n", rows[i].name, rows[i].value);
    }
    if (metrics->source) {
        print_heading(file.stream, "source_info", "The source of the last recording.");
        fprintf(file.stream, "p2b_source_info{source=\"%s\"} 1\n",
                source_kind_name(metrics->source));
    }
    return output_file_commit(&file);
}
