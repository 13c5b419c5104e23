#include "collector/lookahead/sampler.h"

#include "base/clock.h"
#include "collector/lookahead/ptrace/priority.h"
#include "collector/lookahead/target/passage.h"
#include "collector/lookahead/target/thread_picker.h"
#include "collector/lookahead/target/user_timer.h"
#include "collector/lookahead/weight.h"

#include <pthread.h>
#include <sys/param.h>

enum {
    WORKER_LIMIT = 64,
    NEW_WORKER_NS = 10 * 1000 * 1000, // CPU time to start a sandbox and fill its caches
    STUCK_NS = 10 * 1000 * 1000, // a worker that is this long on one thread is waiting, not working
    SCAN_PAUSE = 9,       // times as long as a pass took, so passes use a tenth of a CPU at most
    BACKLOG_LIMIT = 4096, // captures
    // A window must outlast the waits between requests, or the code before them counts too much.
    // But each worker that waits has a sandbox, so many of them wait less.
    CALL_PATIENCE_NS = 1000 * 1000 * 1000,
    PATIENT_WORKERS = 16,
    HURRIED_CALL_PATIENCE_NS = 50 * 1000 * 1000,
};

struct worker {
    struct sampler *sampler;
    struct sandbox sandbox;
    uint64_t busy_since; // 0 when idle
    uint64_t cpu_seen;   // its sandbox's time, as last counted
};

struct sampler {
    pthread_mutex_t lock; // guards all below, but `picker` belongs to whoever is scanning
    pthread_cond_t work, ended;
    atomic_bool stopping;
    struct thread_picker picker;
    struct pacer pacer;
    struct pace next, current; // `current` made the picks
    uint64_t next_at, probe_ns, seed;
    uint64_t pass_ns[2];    // what the last passes took
    uint64_t cpu_seen;      // our process's time, as last counted
    uint64_t cpu_uncharged; // counted, and due with the next attempt
    int timers;             // from user_timers_begin()
    struct history_table histories;
    bool scanning, has_timekeeper, copies_stacks;
    enum load load;
    pick_list picks;
    capture_list captures;
    struct worker workers[WORKER_LIMIT];
    size_t live, picked;
    struct sampler_totals totals;
};

static void *work(void *argument);

static bool start_thread(struct worker *worker)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, worker) != 0)
        return false;
    pthread_detach(thread);
    worker->sampler->live++;
    return true;
}

// Wakes an idle worker, or adds one unless every CPU has one at work.
static void call_for_help(struct sampler *sampler)
{
    size_t working = 0;
    uint64_t now = monotonic_ns();
    for (size_t i = 0; i < sampler->totals.workers; i++) {
        uint64_t since = sampler->workers[i].busy_since;
        if (!since) {
            pthread_cond_signal(&sampler->work);
            return;
        }
        working += now - since < STUCK_NS;
    }
    if (working >= sampler->picker.cpus || sampler->totals.workers == WORKER_LIMIT)
        return;
    // A new sandbox costs as much as a dozen windows, so a pass may wait until that can be
    // afforded.
    if (sampler->totals.workers && sampler->load == LOAD_FULL &&
        now < sampler->next_at + pacer_time_to_afford(&sampler->pacer, NEW_WORKER_NS))
        return;
    struct worker *worker = &sampler->workers[sampler->totals.workers];
    worker->sampler = sampler;
    worker->busy_since = now;
    sampler->totals.workers += start_thread(worker);
}

// Counts all that we and the worker's sandbox have used since the last call.
static void count_cpu_time(struct worker *worker)
{
    struct sampler *sampler = worker->sampler;
    clockid_t clock;
    uint64_t ours = clock_ns(CLOCK_PROCESS_CPUTIME_ID), its = 0;
    if (worker->sandbox.pid && clock_getcpuclockid(worker->sandbox.pid, &clock) == 0)
        its = clock_ns(clock);
    // A new sandbox starts from zero.
    uint64_t used =
        ours - sampler->cpu_seen + (its >= worker->cpu_seen ? its - worker->cpu_seen : its);
    sampler->cpu_seen = ours;
    worker->cpu_seen = its;
    sampler->totals.cpu_ns += used;
    sampler->cpu_uncharged += used;
}

static void schedule_pass(struct sampler *sampler, uint64_t least_delay)
{
    sampler->next = pacer_next(&sampler->pacer);
    sampler->next_at = monotonic_ns() + MAX(sampler->next.delay_ns, least_delay);
}

static void make_pass(struct worker *worker)
{
    struct sampler *sampler = worker->sampler;
    AUTO_VECTOR pick_list picks = {0};
    sampler->scanning = true;
    pthread_mutex_unlock(&sampler->lock);
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    thread_picker_pass(&sampler->picker, &picks);
    uint64_t took = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
    pthread_mutex_lock(&sampler->lock);
    sampler->scanning = false;
    sampler->load = sampler->picker.load;
    // Watching a program that sleeps takes nothing from it.
    if (!sampler->picker.runnable) {
        count_cpu_time(worker);
        sampler->cpu_uncharged = 0;
    }
    // Picks are taken from the end, so young threads, which may exit soon, go there.
    for (size_t i = 0; i < picks.count && sampler->captures.count < BACKLOG_LIMIT; i++) {
        size_t place = picks.items[i].is_young ? sampler->picks.count : 0;
        vector_insert(&sampler->picks, place, picks.items[i]);
    }
    sampler->current = sampler->next;
    sampler->picked = sampler->picks.count ?: 1;
    // New threads are visited twice, so two slow passes say little about the next.
    schedule_pass(sampler, MIN(took, MIN(sampler->pass_ns[0], sampler->pass_ns[1])) * SCAN_PAUSE);
    sampler->pass_ns[sampler->picker.pass % 2] = took;
    uint64_t work_ns = sampler->picks.count * sampler->probe_ns;
    for (size_t helpers = 1;
         helpers < sampler->picks.count && work_ns > helpers * sampler->current.interval_ns;
         helpers++)
        call_for_help(sampler);
}

static uint64_t call_patience(const struct sampler *sampler)
{
    size_t busy = 0;
    for (size_t i = 0; i < sampler->totals.workers; i++)
        busy += sampler->workers[i].busy_since != 0;
    return busy <= PATIENT_WORKERS ? CALL_PATIENCE_NS : HURRIED_CALL_PATIENCE_NS;
}

// False if this thread must let go of `hold` and end.
static bool probe_next(struct worker *worker, struct hold *hold)
{
    struct sampler *sampler = worker->sampler;
    struct pick pick = sampler->picks.items[--sampler->picks.count];
    struct pace pace = sampler->current;
    pace.limits.copies_stack = sampler->copies_stacks;
    enum load load = sampler->load;
    struct probe_plan plan = {pace.limits,
                              sampler->pacer.settings.max_stop_ns,
                              call_patience(sampler),
                              load != LOAD_FULL,
                              sampler->timers >= 0,
                              history_get(&sampler->histories, pick.task),
                              &sampler->stopping};
    pthread_mutex_unlock(&sampler->lock);
    struct capture capture = probe_thread(&worker->sandbox, pick, &plan, hold);
    pthread_mutex_lock(&sampler->lock);

    history_put(&sampler->histories, pick.task, capture.history);
    count_cpu_time(worker);
    uint64_t ours = sampler->cpu_uncharged, cost = cost_of(&capture, ours, pick.cpu_share, load);
    sampler->cpu_uncharged = 0;
    pacer_charge(&sampler->pacer, &pace,
                 (struct attempt){pick.stands_for_ns, cost, capture.stopped_ns, !capture.skip,
                                  capture.end == END_DEADLINE});
    if (!capture.skip)
        capture.weight = weight_of_window(pick.stands_for_ns, pace.limits, capture.end,
                                          capture.effort, &sampler->seed);
    sampler->probe_ns = (sampler->probe_ns * 7 + ours) / 8;
    // Time lost to the stop is not the threads' running time, so the next pass moves back by it.
    sampler->next_at += cost / sampler->picked;
    sampler->totals.cost_ns += cost;
    sampler->totals.running_ns += pick.stands_for_ns;
    vector_push(&sampler->captures, capture);
    return !capture.hold_lost;
}

// Only one idle worker waits for the next pass, so the same worker runs and its caches stay warm.
static void wait_for_work(struct worker *worker)
{
    struct sampler *sampler = worker->sampler;
    worker->busy_since = 0;
    if (sampler->has_timekeeper || sampler->scanning) {
        pthread_cond_wait(&sampler->work, &sampler->lock);
        return;
    }
    sampler->has_timekeeper = true;
    struct timespec until = timespec_of(sampler->next_at);
    pthread_cond_clockwait(&sampler->work, &sampler->lock, CLOCK_MONOTONIC, &until);
    sampler->has_timekeeper = false;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct sampler *sampler = worker->sampler;
    priority_prepare();
    struct hold hold = {.state = HOLD_FREE};
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->stopping) {
        worker->busy_since = monotonic_ns();
        if (sampler->picks.count) {
            if (!probe_next(worker, &hold)) {
                start_thread(worker);
                break;
            }
        } else if (!sampler->scanning && worker->busy_since >= sampler->next_at) {
            make_pass(worker);
        } else {
            wait_for_work(worker);
        }
    }
    // Our exit releases a running tracee. A stop before then would go unmended, so exit quickly.
    pthread_mutex_unlock(&sampler->lock);
    passage_let_go(&hold);
    pthread_mutex_lock(&sampler->lock);
    sampler->live--;
    pthread_cond_signal(&sampler->ended);
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

struct error *sampler_create(const struct target *target, struct pace_settings pace,
                             bool copies_stacks, struct sampler **result)
{
    struct sandbox first = {0};
    TRY(sandbox_start(&first));
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    pthread_mutex_init(&sampler->lock, NULL);
    pthread_cond_init(&sampler->work, NULL);
    pthread_cond_init(&sampler->ended, NULL);
    sampler->workers[0] = (struct worker){sampler, .sandbox = first};
    sampler->copies_stacks = copies_stacks;
    sampler->timers = user_timers_begin();
    thread_picker_init(&sampler->picker, target);
    pacer_init(&sampler->pacer, pace, monotonic_ns());
    *result = sampler;
    return NULL;
}

struct sampler_totals sampler_tend(struct sampler *sampler, capture_list *captures)
{
    pthread_mutex_lock(&sampler->lock);
    if (!sampler->next_at) {
        schedule_pass(sampler, 0);
        // Setting up is no cost of the first window.
        count_cpu_time(&sampler->workers[0]);
        sampler->cpu_uncharged = 0;
    }
    if (!sampler->stopping &&
        (!sampler->totals.workers || monotonic_ns() > sampler->next_at + STUCK_NS))
        call_for_help(sampler);
    *captures = sampler->captures;
    sampler->captures = (capture_list){0};
    struct sampler_totals totals = sampler->totals;
    pthread_mutex_unlock(&sampler->lock);
    return totals;
}

uint64_t sampler_time_to_tend(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    uint64_t now = monotonic_ns(), until_pass = sampler->next_at > now ? sampler->next_at - now : 0;
    pthread_mutex_unlock(&sampler->lock);
    return until_pass + STUCK_NS;
}

void sampler_set_maturity(struct sampler *sampler, enum maturity maturity)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->pacer.maturity = maturity;
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_stop(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->stopping = true;
    pthread_cond_broadcast(&sampler->work);
    while (sampler->live)
        pthread_cond_wait(&sampler->ended, &sampler->lock);
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_destroy(struct sampler *sampler)
{
    sampler_stop(sampler);
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        sandbox_stop(&sampler->workers[i].sandbox);
    vector_each (capture, &sampler->captures)
        capture_deinit(capture);
    vector_free(&sampler->captures);
    vector_free(&sampler->picks);
    thread_picker_deinit(&sampler->picker);
    cleanup_close(&sampler->timers);
    free(sampler);
}
