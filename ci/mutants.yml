# Deliberate breaks for ci/mutants. Each replaces `from`, which must occur exactly once in `file`, with `to`.
# `tests` are filters for tests/core; one of the tests that they choose must fail.

drop the barrier for young children:
  file: src/trace/barrier.rs
  from: "false => !self.remembered.parents.has(parent),"
  to: "false => false,"
  tests: "programs::"
drop the barrier for a major:
  file: src/trace/barrier.rs
  from: "self.shade(child);"
  to: ""
  tests: "programs::"
do not log the child of a huge container:
  file: src/trace/barrier.rs
  from: "self.remembered.logged.insert(child);"
  to: ""
  tests: "programs::"
rescan a huge container for each store:
  file: src/trace/barrier.rs
  from: "self.remembered.logged.insert(child);"
  to: "self.remembered.parents.insert(parent);"
  tests: "work::"
forget an object that loses its barrier:
  file: src/trace/barrier.rs
  from: "self.remembered.add_unprotected(obj);"
  to: ""
  tests: "programs::"
forget a parent whose child is still young:
  file: src/trace/walk.rs
  from: "self.young_edges.get() > 0"
  to: "self.young_edges.get() > 1"
  tests: "programs::"
promote without marking during a major:
  file: src/trace/walk.rs
  from: "if SHADE || self.tracer.grey.is_marking() {"
  to: "if false {"
  tests: "programs::"
trust the barrier on an object that C code has just made:
  file: src/trace/walk.rs
  from: "if YOUNG && self.seen.has(target) && self.old.has(target) {"
  to: "if false {"
  tests: "soundness::"
forget a pin:
  file: src/trace/walk.rs
  from: "self.heap.pinned.insert(target);"
  to: ""
  tests: "programs::"
do not shade in a minor inside a major:
  file: src/trace/minor.rs
  from: "self.minor::<H, true>("
  to: "self.minor::<H, false>("
  tests: "programs::"
do not rescan marked unprotected objects:
  file: src/trace/minor.rs
  from: "if !SHADE || heap.marked.has(obj) {"
  to: "if !SHADE {"
  tests: "soundness::"
drop a logged child that is still young:
  file: src/trace/minor.rs
  from: "!heap.old.has(child)"
  to: "false"
  tests: "programs::"
skip the anchors in a sliced major:
  file: src/trace/major.rs
  from: "grey.anchors.first_block()"
  to: "None"
  tests: "programs::"
lose the elements of a wide container:
  file: src/trace/major.rs
  from: "white, |obj| self.shade(obj)"
  to: "white, |_| {}"
  tests: "programs::"
mark a listed element that has died:
  file: src/trace/major.rs
  from: "heap.old.of(block)[word].get() & !heap"
  to: "!heap"
  tests: "soundness::"
keep dead objects remembered:
  file: src/trace/remembered.rs
  from: "self.parents.retain(heap, alive);"
  to: ""
  tests: "programs::"
leave weak edges to old objects dangling:
  file: src/trace/weak.rs
  from: "!self.major_ends || self.heap.marked.has(target)"
  to: "true"
  tests: "programs::"
clear weak edges before the major has ended:
  file: src/trace/weak.rs
  from: "!self.major_ends || "
  to: ""
  tests: "programs::"
drop what overflows the mark stack:
  file: src/trace/worklist.rs
  from: "self.spilled.insert(obj);"
  to: ""
  tests: wider_than_the_mark_stack
promote in a block that the major has yet to sweep:
  file: src/trace/ageing.rs
  from: " || (major_ends && survivors > 0)"
  to: ""
  tests: "programs::"
keep old blocks on the young list:
  file: src/trace/ageing.rs
  from: "survivors > 0\n"
  to: "true\n"
  tests: "work::"
skip the final rescan of the roots:
  file: src/trace/minor.rs
  from: "walk.roots();"
  to: "unshading.roots();"
  tests: "programs::"
end a major with objects still grey:
  file: src/collector/marking.rs
  from: "ending.is_some_and(|budget| self.mark_old("
  to: "ending.is_some_and(|budget| true || self.mark_old("
  tests: "programs::"
let a heap walk meet garbage:
  file: src/collector/marking.rs
  from: "self.sweep_walked_blocks(kind);"
  to: ""
  tests: "programs::"
sweep a live block:
  file: src/sweep.rs
  from: "old_mask = if heap.has_old_garbage(id) {"
  to: "old_mask = if true {"
  tests: "programs::"
skip the clean-up of a dead object:
  file: src/sweep.rs
  from: "!test.is_plain(header)"
  to: "false"
  tests: "programs::"
reuse a slot that awaits its finalizer:
  file: src/alloc/cache.rs
  from: " | zombie[word].get()"
  to: ""
  tests: "programs::"
revive garbage from a stale word:
  file: src/heap/mod.rs
  from: " && !self.is_garbage(obj)"
  to: ""
  tests: "soundness::"
miscount a page:
  file: src/heap/pool.rs
  from: "class.blocks.update(|blocks| blocks - 1);"
  to: ""
  tests: "programs::"
ignore a failed madvise:
  file: src/heap/pool.rs
  from: "if gone { Place::Released } else { Place::Empty }"
  to: "Place::Released"
  tests: each_madvise
ignore a failed mmap:
  file: src/os/memory.rs
  from: "Err(if occupied { Refusal::Occupied } else { Refusal::NoMemory })"
  to: "if occupied { Err(Refusal::Occupied) } else { Ok(()) }"
  tests: each_mmap
lose track of a moved object:
  file: src/compact.rs
  from: "self.remembered.moved(self.world, from, to);"
  to: ""
  tests: "programs::"
never back off from a hopeless limit:
  file: src/policy/limit.rs
  from: "self.rest = if futile {"
  to: "self.rest = if false {"
  tests: "policy::limit"
rest for as long as a slice was descheduled:
  file: src/collector/pause.rs
  from: "cpu_ns - before_ns"
  to: "wall_ns.max(cpu_ns - before_ns)"
  tests: was_descheduled
ignore a major's debt:
  file: src/policy/scheduler.rs
  from: "self.has_rested() || progress.owed() > 0"
  to: "self.has_rested()"
  tests: within_its_runway
pay only part of a debt in a timed step:
  file: src/policy/scheduler.rs
  from: "Budget { work: owed, until_ns"
  to: "Budget { work: owed / 64, until_ns"
  tests: "policy::scheduler"
let an overdue major go back to slices:
  file: src/policy/scheduler.rs
  from: "minor(Some(Budget::UNLIMITED))"
  to: "minor(Some(Budget::LEAST))"
  tests: "policy::scheduler"
promote with majors off:
  file: src/collector/checkpoint.rs
  from: "allow_full_mark => Promotion::NONE"
  to: "allow_full_mark => Promotion::at(Tenure::Second)"
  tests: "promises::"
make every survivor an elder:
  file: src/trace/ageing.rs
  from: "was_seen & !is_old & was_aged"
  to: "was_seen & !is_old"
  tests: "promises::"
pause where the gate forbids it:
  file: src/collector/checkpoint.rs
  from: "_ if forbidden || !at.allows_automatic_pause() =>"
  to: "_ if forbidden =>"
  tests: "promises::"
forget work that the gate put off:
  file: src/collector/checkpoint.rs
  from: "interrupt_allocation(!forbidden && !at.allows_automatic_pause())"
  to: "interrupt_allocation(false)"
  tests: "promises::"
forget work that was missed while forbidden:
  file: src/collector/checkpoint.rs
  from: "missed.store(forbidden,"
  to: "missed.store(false,"
  tests: "promises::"
give drift unlimited credit:
  file: src/local/buffers.rs
  from: "self.base.update(|base| base.min(settled + (process_bytes / CREDIT) as i64));"
  to: ""
  tests: "bounds::drift"
let drift lengthen a runway:
  file: src/collector/marking.rs
  from: "malloc.min(2 * gc.local.nursery_size(world).malloc)"
  to: "malloc"
  tests: "bounds::drift"
use a foreign chunk:
  file: src/heap/land.rs
  from: "(self.extent()..).find(|&index| !self.is_foreign(index))?"
  to: "self.extent()"
  tests: "neighbours::"
unmap a foreign chunk:
  file: src/heap/land.rs
  from: "filter(|&index| self.is_foreign(index));"
  to: "filter(|_| false);"
  tests: "neighbours::"
never trip on descriptors:
  file: src/memory.rs
  from: "Descriptors::Enough } else { Descriptors::WantMinor }"
  to: "Descriptors::Enough } else { Descriptors::Enough }"
  tests: dropped_descriptors
slice a major that descriptors wait for:
  file: src/collector/checkpoint.rs
  from: "self.finish_cycles(at);"
  to: ""
  tests: dropped_descriptors
never measure unseen memory:
  file: src/collector/state.rs
  from: "0 => counted,"
  to: "_ if true => counted,"
  tests: never_sees
complain of a limit that live data fits in:
  file: src/policy/limit.rs
  from: "futile && again && self.reading().is_some_and(is_over)"
  to: "self.reading().is_some_and(|reading| reading.used > reading.limit)"
  tests: "bounds::limit"
never rescan a huge container:
  file: src/trace/barrier.rs
  from: "self.huge_edges.set(edges);"
  to: "self.huge_edges.set(edges.min(0));"
  tests: not_promoted_for_ever
work in a program that is busy:
  file: src/policy/idleness.rs
  from: "ran_ns < waited_ns / BUSY_PARTS"
  to: "BUSY_PARTS > 0"
  tests: "waking::"
collect a process that does nothing:
  file: src/collector/waking.rs
  from: "now_ns < due_ns || is_earned()"
  to: "due_ns > 0 || is_earned()"
  tests: "waking::"
set no timer for an open collection:
  file: src/collector/waking.rs
  from: "has_work.then_some(now_ns)"
  to: "has_work.then_some(u64::MAX)"
  tests: "waking::"
skip a stack that has run:
  file: src/trace/minor.rs
  from: "remembered.stacks.poll(heap, host);"
  to: "0;"
  tests: "stacks::"
skip a stack that has a weak young edge:
  file: src/trace/walk.rs
  from: "self.parent_is_old.get() && is_listed"
  to: "self.parent_is_old.get()"
  tests: "stacks::"
drop the young edges of an idle stack:
  file: src/trace/stacks.rs
  from: "self.idle.has(stack) && follow(child)"
  to: "self.idle.has(stack) && follow(child) && false"
  tests: "stacks::"
follow the edges of a stack that has run:
  file: src/trace/stacks.rs
  from: "self.idle.has(stack) && follow(child)"
  to: "follow(child)"
  tests: "stacks::"
keep the edges of stacks through a whole collection:
  file: src/trace/mod.rs
  from: "self.remembered.stacks.truncate_young_edges(0);"
  to: ""
  tests: "stacks::"
trust the barrier of what an idle stack points to:
  file: src/trace/walk.rs
  from: "if is_promoted {"
  to: "if false {"
  tests: "stacks::"
go on skipping a stack after a barrier:
  file: src/trace/stacks.rs
  from: "self.forget(stack);\n        host"
  to: "host"
  tests: "stacks::"
leave an idle stack young:
  file: src/trace/walk.rs
  from: " && !self.host.is_sealed(obj)"
  to: ""
  tests: "stacks::"
keep a dead stack listed as idle:
  file: src/trace/remembered.rs
  from: "self.stacks.retain(heap, alive);"
  to: ""
  tests: "stacks::"
let the verifier trust a skipped stack:
  file: src/verify/mod.rs
  from: "known.binary_search(word).is_err()"
  to: "known.binary_search(word).is_err() && false"
  tests: "stacks::"
trust that every store into a table was appended:
  file: src/trace/tables.rs
  from: "visited) == stores)"
  to: "visited) <= stores)"
  tests: "tables::"
overlook the rebuilding of a table:
  file: src/trace/tables.rs
  from: "last.filter(|last| last.rebuilds == table.rebuilds)"
  to: "last"
  tests: "tables::"
forget a table's young ranges:
  file: src/trace/tables.rs
  from: "young.into_iter().for_each("
  to: "young.into_iter().take(0).for_each("
  tests: "tables::"
count a table's other edges as entries:
  file: src/trace/tables.rs
  from: "&mut Vec::new()) > 0"
  to: "&mut Vec::new()) > 9"
  tests: "tables::"
clear no entry of a table:
  file: src/trace/weak.rs
  from: "remembered.tables.clear_weak(host, &verdict);"
  to: "let _ = remembered;"
  tests: "tables::"
lose track of a table that has moved:
  file: src/trace/remembered.rs
  from: "self.tables.moved(from, to);"
  to: ""
  tests: "tables::"
go on slicing a table that has been rebuilt:
  file: src/trace/grey_tables.rs
  from: "*table = Table::new(host, table.obj);"
  to: "table.rebuilds = None;"
  tests: "tables::"
clear the ranges of a table that has been rebuilt:
  file: src/trace/grey_tables.rs
  from: "                clear();"
  to: ""
  tests: "tables::"
forget which ranges of a table were in doubt:
  file: src/trace/grey_tables.rs
  from: "table.in_doubt.push(range);"
  to: ""
  tests: "tables::"
make no bridge of a parent that is given an old child:
  file: src/trace/barrier.rs
  from: "heap.ranks.needs_bridge(parent, child) || "
  to: ""
  tests: "partials::"
make no bridge in the barrier:
  file: src/trace/barrier.rs
  from: "        heap.ranks.bridge.insert(parent);\n        if heap.old"
  to: "        if heap.old"
  tests: "partials::"
make no bridge of a parent that is promoted before its child:
  file: src/trace/barrier.rs
  from: "self.heap.ranks.bridge.insert(parent);"
  to: ""
  tests: "partials::"
make no bridge of a remembered parent:
  file: src/trace/minor.rs
  from: "heap.ranks.bridge.insert(obj);"
  to: ""
  tests: "partials::"
make no bridge of an idle stack:
  file: src/trace/walk.rs
  from: "self.heap.ranks.bridge.insert(stack);"
  to: ""
  tests: "partials::"
make no bridge of an extension's object:
  file: src/trace/walk.rs
  from: "self.heap.ranks.bridge.insert(obj);"
  to: ""
  tests: "partials::"
drop a bridge that still leads down:
  file: src/trace/bridges.rs
  from: "self.is_found.set(true);"
  to: ""
  tests: "partials::"
overlook a bridge's weak edges:
  file: src/trace/bridges.rs
  from: "self.tracer.grey.holders.insert(self.bridge);"
  to: ""
  tests: "partials::"
tell the host that a partial major was whole:
  file: src/collector/marking.rs
  from: "major_ends && !gc.major.is_partial(world)"
  to: "major_ends"
  tests: "partials::"
give room to what survives one minor whenever it comes:
  file: src/policy/in_flight.rs
  from: "credit.min(self.credit)"
  to: "credit"
  tests: "policy::nursery"
recycle a buffer that is too small:
  file: src/alloc/recycler.rs
  from: "shelves.list_for[bytes.div_ceil(WORD)].load(Relaxed));\n        let list"
  to: "shelves.list_for[bytes / WORD].load(Relaxed));\n        let list"
  tests: "recycling::"
keep recycled buffers that nobody asks for:
  file: src/alloc/recycler.rs
  from: ".min(2 * hits) + misses"
  to: ".max(hits) + misses"
  tests: "recycling::"
export nothing that is stored across heaps:
  file: src/collector/sharing.rs
  from: "self.export(lock, child);"
  to: "let _ = lock;"
  tests: "heaps::"
drop the barrier for a global major:
  file: src/collector/sharing.rs
  from: "self.peers.grey.shade(&self.heap, child);"
  to: ""
  tests: "heaps::"
do not rescan new objects in a global major:
  file: src/trace/global.rs
  from: "if is_new || heap.unprotected.has(obj)"
  to: "if (is_new && false) || heap.unprotected.has(obj)"
  tests: "heaps::"
trust a listed object whose block has changed its size:
  file: src/trace/global.rs
  from: " && self.heap.slot_at(obj.address()).is_some()"
  to: ""
  tests: "heaps::"
stop scanning bridges at a foreign chunk:
  file: src/trace/major.rs
  from: "heap.arena.next_block(next)"
  to: "heap.arena.block(next)"
  tests: "neighbours::"
