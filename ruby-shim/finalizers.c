/* Defining and running finalizers. Both call Ruby code, so they are done here, with no lock held.
 *
 * An object's finalizers are a hidden pair of its id and an array of callables, which its copies share. */
#include "shim.h"

RUBY_EXPORTS void rb_gc_run_obj_finalizer(VALUE id, long count, VALUE (*callable)(long, void *), void *data);
RUBY_EXPORTS void rb_gc_set_pending_interrupt(void);
RUBY_EXPORTS void rb_gc_unset_pending_interrupt(void);

static rb_postponed_job_handle_t job;
/* Set while any thread is running finalizers. */
static bool running;
/* That thread, or 0. */
static VALUE runner;

static void
store(TallySpace *space, VALUE obj, VALUE callables)
{
    VALUE list = rb_obj_hide(rb_ary_new_from_args(2, rb_obj_id(obj), rb_obj_hide(callables)));
    if (!tally_finalizers_set(space, obj, list)) rb_memerror();
    RB_GC_GUARD(list);
}

/* Or 0. */
static VALUE
callables_of(TallySpace *space, VALUE obj)
{
    VALUE list = RB_SPECIAL_CONST_P(obj) ? 0 : tally_finalizers_get(space, obj);
    return list ? RARRAY_AREF(list, 1) : 0;
}

VALUE
shim_define_finalizer(void *objspace, VALUE obj, VALUE callable)
{
    VALUE callables = callables_of(objspace, obj);
    for (long i = 0; callables && i < RARRAY_LEN(callables); i++) {
        if (RTEST(rb_equal(RARRAY_AREF(callables, i), callable))) return RARRAY_AREF(callables, i);
    }

    /* A comparison may have changed them. */
    callables = callables_of(objspace, obj);
    /* In 3.4, an object and its copies also share the finalizers that are defined later. */
    if (callables && TALLY_RUBY < 40) rb_ary_push(callables, callable);
    else store(objspace, obj, rb_ary_push(callables ? rb_ary_dup(callables) : rb_ary_new(), callable));
    return callable;
}

void
shim_copy_finalizer(void *objspace, VALUE copy, VALUE original)
{
    VALUE callables = callables_of(objspace, original);
    if (callables) store(objspace, copy, callables);
}

void
shim_copy_attributes(void *objspace, VALUE copy, VALUE original)
{
    tally_copy_protection(objspace, copy, original);
    shim_copy_finalizer(objspace, copy, original);
}

static VALUE
callable_at(long index, void *list)
{
    return RARRAY_AREF(RARRAY_AREF((VALUE)list, 1), index);
}

static void
call(VALUE list)
{
    rb_gc_run_obj_finalizer(RARRAY_AREF(list, 0), RARRAY_LEN(RARRAY_AREF(list, 1)), callable_at, (void *)list);
    RB_GC_GUARD(list);
}

static void
drain_zombies(TallySpace *space)
{
    /* Being on this stack is what keeps its finalizers alive. */
    TallyZombie zombie;

    while (tally_zombie_take(space, &zombie)) {
        if (zombie.free) zombie.free(zombie.data);
        if (zombie.finalizers) call(zombie.finalizers);
    }
}

static bool
claim(void)
{
    return !__atomic_exchange_n(&running, true, __ATOMIC_ACQUIRE);
}

static void
release(void)
{
    __atomic_store_n(&running, false, __ATOMIC_RELEASE);
}

/* Whether some were left waiting for the next checkpoint. A job that asked for itself again would run at once. */
static bool are_put_off;

void
finalizers_resume(void)
{
    if (__atomic_load_n(&are_put_off, __ATOMIC_RELAXED) && __atomic_exchange_n(&are_put_off, false, __ATOMIC_RELAXED)) {
        shim_schedule_finalizers();
    }
}

void
finalizers_run(TallySpace *space)
{
    /* `Ractor.make_shareable` runs jobs while it holds the VM's lock. If a finalizer were compiled there, the JIT's
     * barrier could start inside another Ractor's, and neither would end. */
    if (gate_vm_holds_lock()) {
        __atomic_store_n(&are_put_off, true, __ATOMIC_RELAXED);
        return;
    }

    /* Another Ractor may queue one just as this thread is finishing, and find the claim taken. */
    while (tally_zombies_wait(space) && claim()) {
        rb_gc_set_pending_interrupt();
        __atomic_store_n(&runner, rb_thread_current(), __ATOMIC_RELAXED);
        drain_zombies(space);
        __atomic_store_n(&runner, 0, __ATOMIC_RELAXED);
        rb_gc_unset_pending_interrupt();
        release();
    }
}

bool
finalizers_run_in_this_thread(void)
{
    return __atomic_load_n(&runner, __ATOMIC_RELAXED) == rb_thread_current();
}

/* For use in a postponed job, which would swallow an exception that another thread sent. Those are held back by a mask
 * that does not nest, so this does nothing while finalizers have it. */
void
finalizers_let_threads_run(void)
{
    if (__atomic_load_n(&running, __ATOMIC_RELAXED)) return;
    rb_gc_set_pending_interrupt();
    rb_thread_schedule();
    rb_gc_unset_pending_interrupt();
}

static void
run_job(void *unused)
{
    (void)unused;
    finalizers_run(tally_space());
}

void
finalizers_init(void)
{
    job = rb_postponed_job_preregister(0, run_job, NULL);
    if (job == POSTPONED_JOB_HANDLE_INVALID) rb_bug("tally: cannot register the job that runs finalizers");
}

void
shim_schedule_finalizers(void)
{
    rb_postponed_job_trigger(job);
}

void
shim_shutdown_call_finalizer(void *objspace)
{
    if (!claim()) {
        /* A finalizer is ending the process. */
        tally_space_close(objspace, false);
        return;
    }

    for (VALUE list; (list = tally_finalizers_take_oldest(objspace));) call(list);
    tally_close_records(objspace);
    rb_gc_set_pending_interrupt();
    drain_zombies(objspace);
    rb_gc_unset_pending_interrupt();

    tally_space_close(objspace, true);
    drain_zombies(objspace);
    release();
}

/* Freeing a mutex writes to its fiber or thread, and freeing a thread to its Ractor. So owners go after what they own,
 * wherever they lie in the heap. */
unsigned int
shim_exit_turn(VALUE obj)
{
    static const char *const owners[SHIM_EXIT_TURNS] = {[1] = "fiber", "VM/thread", "ractor"};

    if (!RB_TYPE_P(obj, T_DATA) || !RTYPEDDATA_P(obj) || !RTYPEDDATA_TYPE(obj)) return 0;
    const char *name = RTYPEDDATA_TYPE(obj)->wrap_struct_name;
    unsigned int turn = SHIM_EXIT_TURNS - 1;
    while (turn > 0 && (!name || strcmp(name, owners[turn]) != 0)) turn--;
    return turn;
}
