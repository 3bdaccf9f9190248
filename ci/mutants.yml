# Deliberate breaks for ci/mutants. Each replaces `from`, which must occur exactly once in `file`, with `to`.
# `tests` are filters for tests/core; one of the tests that they choose must fail.

miss a bulk store in a global major:
  file: src/collector/sharing.rs
  from: "self.peers.grey.unsettle(obj);"
  to: "let _ = obj;"
  tests: "heaps::"
leave the largest allocation out of the promise:
  file: src/collector/budget.rs
  from: "largest: latest.max(earlier)"
  to: "largest: latest.min(earlier).min(0)"
  tests: "bounds::promise"
let a limit leave the budget alone:
  file: src/policy/room.rs
  from: "size: spare.max("
  to: "size: spare.max(live).max("
  tests: "bounds::promise"
forget the peak of what is live:
  file: src/policy/pacer.rs
  from: "sure.max(peak.midpoint(sure))"
  to: "sure.max(peak.min(sure))"
  tests: "bounds::promise"
count floating garbage as live:
  file: src/policy/pacer.rs
  from: "major.live.less(major.floating)"
  to: "major.live"
  tests: "bounds::promise"
leave unswept buffers out of the budget:
  file: src/collector/budget.rs
  from: "growth.malloc + unswept,"
  to: "growth.malloc,"
  tests: "bounds::promise"
go on with the budget overdrawn:
  file: src/collector/budget.rs
  from: "set(binds && room(counted)"
  to: "set(false && room(counted)"
  tests: "bounds::promise"
let growth leave the nursery's share alone:
  file: src/policy/room.rs
  from: "self.size.saturating_sub(self.spent);"
  to: "self.size;"
  tests: "bounds::promise"
raise the least budget:
  file: src/policy/room.rs
  from: "LEAST_BUDGET.max(live"
  to: "(4 * LEAST_BUDGET).max(live"
  tests: "bounds::promise"
double the budget:
  file: src/policy/room.rs
  from: "LEAST_BUDGET.max(live / LIVE_PARTS)"
  to: "LEAST_BUDGET.max(2 * live / LIVE_PARTS)"
  tests: "bounds::promise"
let a dead parent's young children shade it:
  file: src/collector/marking.rs
  from: "if start.is_thorough {"
  to: "if false {"
  tests: "held::"
let a dead remembered parent shade its children:
  file: src/trace/minor.rs
  from: "if is_trusted(obj) { marker"
  to: "if true { marker"
  tests: "held::"
do not look for held objects in a slice:
  file: src/collector/marking.rs
  from: "sliced();\n            self.tracer().shade_roots(&pause.world, &self.host);"
  to: "sliced();"
  tests: "held::"
forget what an idle stack may put back in a huge container:
  file: src/trace/held.rs
  from: "beside(&self.newly_quiet);"
  to: "drop(beside);"
  tests: "held::"
forget what may be put back in a huge container:
  file: src/trace/held.rs
  from: "trusts_more |= self.objects.has(obj);"
  to: "trusts_more |= false;"
  tests: "held::"
rescan a huge held container at every minor:
  file: src/trace/held.rs
  from: "self.quiet.insert(obj);"
  to: ""
  tests: "held::"
log children that will never be promoted:
  file: src/trace/barrier.rs
  from: "!self.remembered.may_log.get() ||"
  to: ""
  tests: "with_majors_off::"
shrink the nursery for survivors that are never promoted:
  file: src/policy/nursery.rs
  from: "if minor.never_promotes {"
  to: "if false {"
  tests: "policy::nursery::"
log the children of code that will never be promoted:
  file: src/trace/walk.rs
  from: "&& self.tracer.remembered.may_log.get() {"
  to: "{"
  tests: "with_majors_off::"
log what C code holds again and again with majors off:
  file: src/trace/held.rs
  from: "self.has_lapsed.set(true);"
  to: ""
  tests: "with_majors_off::"
trust the barrier on an object that C code holds:
  file: src/trace/walk.rs
  from: "if YOUNG || self.old.has(target) {"
  to: "if false {"
  tests: "programs::"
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
  from: "if is_trusted(obj) { walk"
  to: "if !SHADE { walk"
  tests: "soundness::"
drop a logged child that is still young:
  file: src/trace/minor.rs
  from: "!heap.old.has(child)"
  to: "false"
  tests: "programs::"
skip the anchors in a sliced major:
  file: src/trace/major.rs
  from: "self.remembered.anchors.first_block()"
  to: "None"
  tests: "programs::"
lose the elements of a wide container:
  file: src/trace/major.rs
  from: "(!scope.has_died(obj)).then(|| self.shade(obj))"
  to: "scope.has_died(obj)"
  tests: "programs::"
mark a listed element that has died:
  file: src/trace/major.rs
  from: "subjects.of(block)[word].get() & !marks"
  to: "(subjects.of(block)[word].get() | !0) & !marks"
  tests: "soundness::"
keep dead objects remembered:
  file: src/trace/remembered.rs
  from: "self.parents.retain(heap, alive);"
  to: ""
  tests: "programs::"
leave weak edges to old objects dangling:
  file: src/trace/weak.rs
  from: "!major_ends || heap.marked.has(target)"
  to: "true"
  tests: "programs::"
clear weak edges before the major has ended:
  file: src/trace/weak.rs
  from: "!major_ends || "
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
  from: "ending.is_some_and(|quota| self.mark_old("
  to: "ending.is_some_and(|quota| true || self.mark_old("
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
  from: " && !self.is_garbage(slot)"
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
rest for as long as a slice was descheduled:
  file: src/collector/pause.rs
  from: "cpu_ns - before_ns"
  to: "wall_ns.max(cpu_ns - before_ns)"
  tests: was_descheduled
ignore a major's debt:
  file: src/policy/scheduler.rs
  from: "self.has_rested() || self.owed(progress) > 0"
  to: "self.has_rested()"
  tests: "policy::scheduler"
pay only part of a debt in a timed step:
  file: src/policy/scheduler.rs
  from: "Quota { work: owed, until_ns"
  to: "Quota { work: owed / 64, until_ns"
  tests: "policy::scheduler"
let an overdue major go back to slices:
  file: src/policy/scheduler.rs
  from: "minor(Some(Quota::UNLIMITED))"
  to: "minor(Some(Quota::LEAST))"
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
use a foreign chunk:
  file: src/heap/address_space.rs
  from: "(self.extent()..).find(|&index| !self.is_foreign(index))?"
  to: "self.extent()"
  tests: "neighbours::"
unmap a foreign chunk:
  file: src/heap/address_space.rs
  from: "filter(|&index| self.is_foreign(index));"
  to: "filter(|_| false);"
  tests: "neighbours::"
forget the young children of code:
  file: src/trace/walk.rs
  from: "self.0.tracer.remembered.logged.insert(target);"
  to: "_ = target;"
  tests: a_store_into_code
trust wide code whose children were logged:
  file: src/trace/walk.rs
  from: "&& !self.host.is_code(obj) {"
  to: "{"
  tests: huge_code
hold nothing for a lent stack:
  file: src/trace/stacks.rs
  from: "&& host.is_lent(stack)"
  to: "&& !host.is_lent(stack)"
  tests: "stacks::"
let a slice scan a changed stack that stays idle:
  file: src/trace/walk.rs
  from: "remembered.stacks.poll_one(heap, self.host, &remembered.held, obj);"
  to: "_ = (heap, remembered);"
  tests: a_lent_stack_keeps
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
  from: "self.failures > 0 && self.reading().is_some_and(is_over)"
  to: "self.reading().is_some_and(|it| it.used > it.limit || is_over(it))"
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
  from: "remembered.stacks.poll(heap, host, &remembered.held);"
  to: "0;"
  tests: "stacks::"
skip a stack that has a weak young edge:
  file: src/trace/walk.rs
  from: ".is_some() && is_listed"
  to: ".is_some()"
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
  file: src/trace/stacks.rs
  from: "for_each(|obj| held.note(obj));"
  to: "for_each(drop);"
  tests: "stacks::"
go on skipping a stack after a barrier:
  file: src/trace/walk.rs
  from: "stacks.wake(self.heap, &self.tracer.remembered.held, stack);"
  to: ""
  tests: "stacks::"
leave an idle stack young:
  file: src/trace/walk.rs
  from: " && !self.host.is_clean(obj)"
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
  from: "self.peers.grey.shade(child);"
  to: ""
  tests: "heaps::"
do not rescan new objects in a global major:
  file: src/trace/global.rs
  from: "if is_young || (heap"
  to: "if (heap"
  tests: "heaps::"
lose the young elements of a wide container in a global major:
  file: src/trace/major.rs
  from: "if S::IS_GLOBAL { heap.occupied } else { heap.old }"
  to: "heap.old"
  tests: "heaps::"
trust an object that stayed grey between two global slices:
  file: src/trace/global.rs
  from: "while let Some(obj) = grey.work.pop(heap) {"
  to: "while let Some(obj) = grey.work.pop(heap).inspect(|&obj| grey.work.push(obj)).filter(|_| false) {"
  tests: "heaps::"
scan a listed object that its own heap has found dead:
  file: src/trace/global.rs
  from: "owner.heap.is_garbage(slot))"
  to: "owner.heap.is_garbage(slot) && false)"
  tests: "heaps::"
miss a stack that runs between two global slices:
  file: src/trace/stacks.rs
  from: "held.unsettle(heap, stack);"
  to: "let _ = (held, heap);"
  tests: "heaps::"
forget the stacks of a heap that is absorbed in a global major:
  file: src/collector/peers.rs
  from: "self.peers.grey.unsettle_for(other.tracer(), &other.host);"
  to: ""
  tests: "heaps::"
drop what a woken stack held in a local major beside a global one:
  file: src/trace/mod.rs
  from: "            self.remembered.stacks.poll(heap, host, &self.remembered.held);"
  to: ""
  tests: "heaps::"
run out of memory beside pooled blocks:
  file: src/collector/mutators.rs
  from: "self.adopt_pooled(at, 0);"
  to: ""
  tests: "heaps::"
leave a pool that the remaining heaps have no budget for:
  file: src/collector/outside.rs
  from: "self.adopt_pooled(lock, most_pooled);"
  to: ""
  tests: "heaps::"
keep the old headers in a pooled block:
  file: src/heap/pool.rs
  from: "(id, was_pooled)"
  to: "(id, was_pooled && false)"
  tests: "heaps::"
stop a walk of the blocks at a foreign chunk:
  file: src/heap/arena.rs
  from: "(index..self.extent()).filter_map("
  to: "(index..self.extent()).map_while("
  tests: "neighbours::"
leave no room in the nursery for the next unit:
  file: src/policy/gaps.rs
  from: "(young + self.expected) as f64"
  to: "young as f64"
  tests: "units::"
take a step while a unit is in flight:
  file: src/policy/gaps.rs
  from: "now_ns - began_ns >= PATIENCE_NS"
  to: "now_ns + began_ns >= PATIENCE_NS"
  tests: "units::"
wait for a unit that never ends:
  file: src/policy/gaps.rs
  from: "ENDLESS_LENGTHS * self.expected_ns"
  to: "u64::MAX"
  tests: "units::"
stretch the nursery for gaps that are rare:
  file: src/policy/gaps.rs
  from: "self.distance < room"
  to: "self.distance < u64::MAX"
  tests: "units::"
take a long job for a stream:
  file: src/policy/gaps.rs
  from: "ENDLESS_LENGTHS * self.expected_ns"
  to: "0"
  tests: "units::"
stretch the nursery of a server that is never idle:
  file: src/policy/gaps.rs
  from: "self.is_used && now_ns"
  to: "now_ns"
  tests: "units::"
wait for a later waking to give a job back:
  file: src/collector/waking.rs
  from: "now_ns >= since_ns + REST_NS"
  to: "now_ns >= since_ns + 100 * REST_NS"
  tests: "waking::"
forget the parents that a major's start has scanned:
  file: src/trace/major.rs
  from: "remembered.held.note(parent);"
  to: ""
  tests: "held::"
trust a wide parent that a major's start has scanned:
  file: src/trace/major.rs
  from: "remembered.held.trust_none_found(heap);"
  to: ""
  tests: "held::"
keep what a dead stack pointed to:
  file: src/trace/stacks.rs
  from: "if !kept {"
  to: "if false {"
  tests: "stacks::"
