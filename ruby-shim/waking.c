/* The postponed job by which the collector works in a process that has stopped allocating. */
#include "shim.h"

static rb_postponed_job_handle_t job;

/* Between two runs Ruby delivers signals and exceptions, as it does not inside a job. */
static void
run_job(void *unused)
{
    (void)unused;
    if (!tally_wake(tally_space())) return;
    finalizers_let_threads_run();
    shim_schedule_waking();
}

void
waking_init(void)
{
    job = rb_postponed_job_preregister(0, run_job, NULL);
    if (job == POSTPONED_JOB_HANDLE_INVALID) rb_bug("tally: cannot register the job that works while idle");
}

void
shim_schedule_waking(void)
{
    rb_postponed_job_trigger(job);
}
