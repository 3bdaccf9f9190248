# Deliberate breaks for ci/mutants. Each replaces `from`, which must occur exactly once in `file`, with `to`.
# `tests` are filters for tests/core; one of the tests that they choose must fail.

drop the barrier for young children:
  file: src/trace/barrier.rs
  from: "false => !self.remembered.has(parent),"
  to: "false => false,"
  tests: "programs::"
drop the barrier for a major:
  file: src/trace/barrier.rs
  from: "return self.shade(heap, child);"
  to: "return;"
  tests: "programs::"
do not log the child of a huge container:
  file: src/trace/barrier.rs
  from: "self.logged.insert(child);"
  to: ""
  tests: "programs::"
rescan a huge container for each store:
  file: src/trace/barrier.rs
  from: "self.logged.insert(child);"
  to: "self.remembered.insert(parent);"
  tests: "work::"
forget an object that loses its barrier:
  file: src/trace/barrier.rs
  from: "self.add_shady(obj);"
  to: ""
  tests: "programs::"
forget a parent whose child is still young:
  file: src/trace/walk.rs
  from: "self.young_edges.get() > 0"
  to: "self.young_edges.get() > 1"
  tests: "programs::"
promote without marking during a major:
  file: src/trace/walk.rs
  from: "if SHADE || self.tracer.is_marking() {"
  to: "if false {"
  tests: "programs::"
trust the barrier on an object that C code has just made:
  file: src/trace/walk.rs
  from: "self.tracer.fresh.insert(target);"
  to: ""
  tests: "soundness::"
forget a pin:
  file: src/trace/walk.rs
  from: "self.heap.pinned.insert(target);"
  to: ""
  tests: "programs::"
do not shade in a minor inside a major:
  file: src/trace/mod.rs
  from: "self.minor::<H, true>("
  to: "self.minor::<H, false>("
  tests: "programs::"
do not rescan marked unprotected objects:
  file: src/trace/mod.rs
  from: "true => walk.scan(obj),"
  to: "true => unshading.scan(obj),"
  tests: "soundness::"
leave a logged child young:
  file: src/trace/mod.rs
  from: "&self.grey, Tenure::Everything)"
  to: "&self.grey, Tenure::Aged)"
  tests: "programs::"
skip the anchors in a sliced major:
  file: src/trace/major.rs
  from: "self.anchors.first_block()"
  to: "None"
  tests: "programs::"
lose the elements of a wide container:
  file: src/trace/major.rs
  from: "white, |obj| self.shade(heap, obj)"
  to: "white, |_| {}"
  tests: "programs::"
mark a listed element that has died:
  file: src/trace/major.rs
  from: "heap.old.of(block)[word].get() & !heap"
  to: "!heap"
  tests: "soundness::"
keep dead objects remembered:
  file: src/trace/major.rs
  from: "self.remembered.retain(heap, alive);"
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
  file: src/trace/mod.rs
  from: "walk.roots();\n        let"
  to: "unshading.roots();\n        let"
  tests: "programs::"
end a major with objects still grey:
  file: src/collector/cycles.rs
  from: "self.ready_to_end.take() && self.try_to_end_major()"
  to: "self.ready_to_end.take()"
  tests: "programs::"
let a heap walk meet garbage:
  file: src/collector/cycles.rs
  from: "self.sweep_walked_blocks(owner);"
  to: ""
  tests: "programs::"
sweep a live block:
  file: src/sweep.rs
  from: "if heap.has_old_garbage(id) {"
  to: "if true {"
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
  from: "mapped as usize == start\n"
  to: "true\n"
  tests: each_mmap
lose track of a moved object:
  file: src/compact.rs
  from: "self.tracer.moved(from, to);"
  to: ""
  tests: "programs::"
never back off from a hopeless limit:
  file: src/policy/limit.rs
  from: "self.rest = if futile {"
  to: "self.rest = if false {"
  tests: "policy::limit"
rest for as long as a slice was descheduled:
  file: src/collector/checkpoint.rs
  from: "self.books.last_pause_ns().min(self.pause_target_ns() / 2)"
  to: "self.books.last_pause_ns()"
  tests: was_descheduled
skip a stack that has run:
  file: src/trace/minor.rs
  from: "remembered.stacks.poll(heap, host);"
  to: ""
  tests: "stacks::"
skip a stack that has a young edge:
  file: src/trace/walk.rs
  from: "self.parent_is_old.get() && self.young_edges.get() == 0"
  to: "self.parent_is_old.get()"
  tests: "stacks::"
go on skipping a stack after a barrier:
  file: src/trace/stacks.rs
  from: "self.forget(stack);\n        if host"
  to: "if host"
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
