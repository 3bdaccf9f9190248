/* epoll, for the fiber server: IO.select over thousands of sockets would take most of its time. */
#include "instruments.h"
#include <errno.h>
#include <ruby/io.h>
#include <sys/epoll.h>

enum { BATCH = 256 };

static VALUE
poller_open(VALUE self)
{
    int poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0) rb_sys_fail("epoll_create1");
    return INT2NUM(poller);
}

/* Asks to hear once that the descriptor is ready for the events, which are IO::READABLE and IO::WRITABLE. */
static VALUE
poller_watch(VALUE self, VALUE poller, VALUE descriptor, VALUE events)
{
    int wanted = NUM2INT(events);
    struct epoll_event event = {
        .events = EPOLLONESHOT | (wanted & RUBY_IO_READABLE ? EPOLLIN : 0) | (wanted & RUBY_IO_WRITABLE ? EPOLLOUT : 0),
        .data.fd = NUM2INT(descriptor),
    };
    if (epoll_ctl(NUM2INT(poller), EPOLL_CTL_MOD, event.data.fd, &event) == 0) return Qnil;
    if (errno != ENOENT || epoll_ctl(NUM2INT(poller), EPOLL_CTL_ADD, event.data.fd, &event) < 0) rb_sys_fail("epoll_ctl");
    return Qnil;
}

/* Waits for at most that many milliseconds, holding the GVL, and yields each descriptor that is ready. */
static VALUE
poller_wait(VALUE self, VALUE poller, VALUE milliseconds)
{
    struct epoll_event events[BATCH];
    int ready = epoll_wait(NUM2INT(poller), events, BATCH, NUM2INT(milliseconds));
    if (ready < 0 && errno != EINTR) rb_sys_fail("epoll_wait");
    for (int i = 0; i < ready; i++) rb_yield(INT2NUM(events[i].data.fd));
    return Qnil;
}

void
define_poller(VALUE module)
{
    rb_define_module_function(module, "poller_open", poller_open, 0);
    rb_define_module_function(module, "poller_watch", poller_watch, 3);
    rb_define_module_function(module, "poller_wait", poller_wait, 2);
}
