//! What a begin, a set and an end do, for every kind of attribute.

use calicore_os::Discreet;
use calicore_profile::Properties;

use crate::cache::Cache;
use crate::thread::count;
use crate::tree::Key;
use crate::{Attr, Datum, Entry, Fault, Name, Node, Region, Step, ThreadRegions, fault, process};

impl ThreadRegions {
    /// Opens the region `name`, or gives another attribute that text.
    #[inline]
    pub fn begin(&self, attr: Attr, name: impl Name) {
        if attr.is_text() && attr.is_stacked() {
            self.push(attr, |cache, top| cache.child(top, attr, name));
        } else {
            self.begin_value(attr, Datum::Text(name.bytes()));
        }
    }

    /// Gives `attr` a further value, until its end.
    pub fn begin_value(&self, attr: Attr, value: Datum<'_>) {
        if !attr.is_stacked() {
            self.entry(attr, value).into_iter().for_each(|entry| self.change_board(Step::Begin, entry));
        } else if attr.is_text() {
            let text = value.text();
            self.push(attr, |cache, top| cache.child(top, attr, &*text));
        } else {
            let entry = self.entry(attr, value);
            self.push(attr, |cache, top| cache.child_of(top, entry?));
        }
    }

    /// Replaces the innermost value of `attr`, or gives it its first.
    pub fn set(&self, attr: Attr, value: Datum<'_>) {
        let Some(entry) = self.entry(attr, value) else { return };
        if !attr.is_stacked() {
            self.change_board(Step::Set, entry);
        } else if self.skipped.get() == 0 {
            self.tell(Step::Set, entry, None);
            self.move_stack(attr, |top| {
                let rest = top.innermost(attr).map_or(top, |old| self.without(top, old));
                self.cache.child_of(rest, entry).unwrap_or(rest)
            });
        }
    }

    /// Ends the value `name` of `attr`, or without a name its innermost one.
    #[inline]
    pub fn end(&self, attr: Attr, name: Option<impl Name>) {
        let name = name.filter(|_| attr.is_text());
        if !attr.is_stacked() {
            return match self.get(attr) {
                Some(entry) => {
                    if name.is_some_and(|name| Datum::Text(name.bytes()) != entry.datum()) {
                        fault::mismatch(attr, name.as_ref().map(Name::bytes), Some(entry));
                    }
                    self.change_board(Step::End, entry);
                }
                None => fault::mismatch(attr, name.as_ref().map(Name::bytes), None),
            };
        }
        if self.skipped.get() > 0 {
            return self.skipped.set(self.skipped.get() - 1);
        }
        let top = self.top(attr);
        let is_named = |node| name.is_none_or(|name| name.plainly_names(node) || name.names(node));
        let ended = top.stack().find(|&node| node.attribute() == attr && is_named(node));
        if ended != Some(top) {
            self.prepare_early_end(attr, name.as_ref().map(Name::bytes), ended);
        }
        ended.into_iter().for_each(|ended| self.remove(Step::End, ended));
    }

    /// Opens or closes what [`known_begin`](Self::known_begin) or [`known_end`](Self::known_end) has just given.
    #[inline(always)]
    pub fn move_known(&self, region: Region, is_end: bool) {
        match (self.skipped.get(), is_end) {
            (0, false) => self.open(region),
            (0, true) => self.close(region),
            (skipped, false) => self.skipped.set(skipped + 1),
            (skipped, true) => self.skipped.set(skipped - 1),
        }
    }

    /// The innermost value of `attr`.
    #[inline]
    pub fn get(&self, attr: Attr) -> Option<Entry> {
        if attr.is_stacked() {
            self.top(attr).innermost(attr).map(Node::entry)
        } else if attr.is(Properties::SCOPE_PROCESS) {
            self.with_process_board(|board| board.get(attr))?
        } else {
            self.board.try_borrow().ok()?.get(attr)
        }
    }

    /// Closes this thread's open regions, innermost first, and if it ends the process, those that it holds of that.
    pub fn close_regions(&self, ends_process: bool) {
        self.skipped.set(0);
        let stacks = 1 + usize::from(ends_process && self.timeline.holds_process_region());
        for (top, inherited) in self.stacks().into_iter().zip(self.inherited.get()).take(stacks) {
            let own = top.regions().take_while(|&region| inherited.stack().all(|node| node != region));
            own.for_each(|region| self.remove(Step::Close, region));
        }
    }

    /// `value` in the type of `attr`. `None`, and a fault, if it is not of that type or is past a limit.
    #[inline]
    pub fn entry(&self, attr: Attr, value: Datum<'_>) -> Option<Entry> {
        if attr.is_text() {
            return self.cache.find(Key { parent: Node::root(), attr, name: &value.text() }).map(Node::entry);
        }
        let bits = value.bits(attr.value_type());
        if bits.is_none() {
            let _discreet = Discreet::begin();
            fault::report(&Fault::WrongType { attr, value: value.to_string() });
        }
        Some(Entry { attr, bits: bits? })
    }

    /// The node for `entry` under `parent`; `None` past a limit.
    pub fn node(&self, parent: Region, entry: Entry) -> Option<Region> {
        self.cache.child_of(parent, entry)
    }

    /// The attribute called `prefix` and `name`, from this thread's cache or else from `find`.
    #[inline]
    pub fn attribute(&self, prefix: &[u8], name: &[u8], find: impl FnOnce() -> Option<Attr>) -> Option<Attr> {
        self.cache.attribute(prefix, name, find)
    }

    #[inline]
    fn top(&self, attr: Attr) -> Region {
        self.stacks()[usize::from(attr.is(Properties::SCOPE_PROCESS))]
    }

    #[inline]
    fn push(&self, attr: Attr, child: impl FnOnce(&Cache, Region) -> Option<Region>) {
        let cache = match attr.is(Properties::SCOPE_PROCESS) {
            true => self.process_cache.get().unwrap_or_else(|| {
                let _discreet = Discreet::begin();
                self.process_cache.get_or_init(Cache::new)
            }),
            false => &self.cache,
        };
        let top = self.top(attr);
        let Some(next) = (self.skipped.get() == 0).then(|| child(cache, top)).flatten() else {
            self.skipped.set(self.skipped.get() + 1);
            return self.timeline.refresh();
        };
        self.open(next);
    }

    /// Another thread may have changed the process's stack since `next` was found.
    #[inline(always)]
    fn open(&self, next: Region) {
        self.announce(next, false);
        self.move_stack(next.attribute(), |top| match next.parent() == Some(top) {
            true => next,
            false => self.cache.find(Key { parent: top, ..next.key() }).unwrap_or(top),
        });
    }

    /// Ends the innermost node of its stack.
    #[inline(always)]
    fn close(&self, ended: Region) {
        self.announce(ended, true);
        self.take_out(ended);
    }

    #[inline]
    fn remove(&self, step: Step, ended: Region) {
        if step == Step::End && self.top(ended.attribute()) == ended {
            return self.close(ended);
        }
        self.tell(step, ended.entry(), None);
        self.take_out(ended);
    }

    #[inline(always)]
    fn take_out(&self, ended: Region) {
        self.move_stack(ended.attribute(), |top| match top.parent() {
            Some(parent) if top == ended => parent,
            _ => self.without_like(top, ended),
        });
    }

    /// Another thread may have changed the process's stack since `ended` was found.
    #[inline(never)]
    fn without_like(&self, top: Region, ended: Region) -> Region {
        top.stack().find(|node| node.is_like(ended)).map_or(top, |ended| self.without(top, ended))
    }

    /// An end that names an outer region also closes the regions inside it, unless they may be other
    /// threads'. Values that are no regions need not nest, and stay.
    #[cold]
    fn prepare_early_end(&self, attr: Attr, name: Option<&[u8]>, ended: Option<Region>) {
        let top = self.top(attr);
        let inside = top.stack().take_while(|&node| Some(node) != ended).filter(|node| node.is_region());
        let innermost = inside.clone().next().filter(|_| attr.is(Properties::NESTED));
        if ended.is_none() || innermost.is_some() {
            fault::mismatch(attr, name, innermost.map(Node::entry));
        }
        if ended.is_some() && innermost.is_some() && !attr.is(Properties::SCOPE_PROCESS) {
            inside.for_each(|region| self.remove(Step::End, region));
        }
    }

    /// The stack `top` without its node `ended`.
    fn without(&self, top: Region, ended: Region) -> Region {
        let outer = ended.parent().unwrap_or(ended);
        let inner = top.stack().take_while(|&node| node != ended);
        let append = |parent, node: Region| self.cache.find(Key { parent, ..node.key() }).unwrap_or(parent);
        // A few are found again one by one, as allocating would take system calls.
        match inner.clone().count() {
            count @ ..=16 => {
                (0..count).rev().filter_map(|index| inner.clone().nth(index)).fold(outer, append)
            }
            _ => {
                let _discreet = Discreet::begin();
                inner.collect::<Vec<_>>().into_iter().rev().fold(outer, append)
            }
        }
    }

    #[inline]
    fn change_board(&self, step: Step, entry: Entry) {
        let can_be_learned = entry.attr.is_plain_iteration() && step != Step::Set;
        let transition =
            can_be_learned.then(|| self.transition(self.timeline.current(), true, step == Step::End));
        self.tell(step, entry, transition);
        if entry.attr.is(Properties::SCOPE_PROCESS) {
            self.with_process_board(|board| {
                board.apply(step, entry);
                count(&process::COUNTS.board_changes);
                count(&process::COUNTS.changes);
            });
        } else if let Ok(mut board) = self.board.try_borrow_mut() {
            board.apply(step, entry);
            if entry.attr.is_plain_iteration() { self.note_iteration() } else { self.note_change() }
        }
    }
}
