//! What is known of the program's communicators.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use calicore_os::{Discreet, lock};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::dialect::Mpi;
use crate::mpi::Handle;
use crate::mpi::library::call;

/// A communicator. One that is made again with the same ranks is the same, so a loop that does so needs no more memory.
pub struct Communicator {
    /// From 0, in the order of first use.
    pub id: u32,
    /// The ranks that messages can go to, as ranks of the world. Those of another job are negative.
    pub members: Box<[i32]>,
    /// Whether they are the world's, in its order.
    pub is_world: bool,
    /// For the observer's own use. It starts as 0.
    pub note: AtomicU64,
}

struct Known {
    in_use: Option<HashMap<Handle, &'static Communicator>>,
    freed: std::collections::HashMap<&'static [i32], Vec<&'static Communicator>, FixedState>,
    count: u32,
}

static KNOWN: Mutex<Known> = Mutex::new(Known {
    in_use: None,
    freed: std::collections::HashMap::with_hasher(FixedState::with_seed(0)),
    count: 0,
});

/// This rank's place in a communicator.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rank: usize,
    /// The size of the group that messages go to.
    pub peers: usize,
    pub is_inter: bool,
}

impl Shape {
    /// # Safety
    /// MPI is running, and `comm` is a valid one.
    pub unsafe fn of(mpi: &Mpi, comm: Handle) -> Option<Self> {
        let [mut is_inter, mut remote] = [0 as c_int; 2];
        // SAFETY: the caller's promise.
        unsafe {
            call!(mpi.library, c"PMPI_Comm_test_inter", comm, &raw mut is_inter)?;
            let peers = match is_inter {
                0 => mpi.library.size_of(comm)? as usize,
                _ => call!(mpi.library, c"PMPI_Comm_remote_size", comm, &raw mut remote)
                    .map(|()| remote as usize)?,
            };
            Some(Self { rank: mpi.library.rank_in(comm)? as usize, peers, is_inter: is_inter != 0 })
        }
    }
}

/// # Safety
/// MPI is running, and `comm` is a valid one.
pub unsafe fn find(mpi: &Mpi, comm: Handle) -> Option<&'static Communicator> {
    let known = lock(&KNOWN).in_use.as_ref().and_then(|in_use| in_use.get(&comm).copied());
    // SAFETY: the caller's promise.
    known.or_else(|| unsafe { learn(mpi, comm) })
}

/// The program is about to free `comm`, and MPI may give its handle to another.
pub fn forget(comm: Handle) {
    let _discreet = Discreet::begin();
    let mut known = lock(&KNOWN);
    if let Some(freed) = known.in_use.as_mut().and_then(|in_use| in_use.remove(&comm)) {
        known.freed.entry(&freed.members).or_default().push(freed);
    }
}

#[cold]
unsafe fn learn(mpi: &Mpi, comm: Handle) -> Option<&'static Communicator> {
    let _discreet = Discreet::begin();
    let (library, world) = (mpi.library, mpi.library.world()?);
    // An `int` fills the low half of these.
    let [mut group, mut all] = [0 as Handle; 2];
    // SAFETY: the caller's promise. Both arrays have a place for each rank of the group.
    let (members, is_world) = unsafe {
        let shape = Shape::of(mpi, comm)?;
        let ranks: Vec<c_int> = (0..shape.peers as c_int).collect();
        let mut members = ranks.clone();
        match shape.is_inter {
            true => call!(library, c"PMPI_Comm_remote_group", comm, &raw mut group),
            false => call!(library, c"PMPI_Comm_group", comm, &raw mut group),
        }?;
        call!(library, c"PMPI_Comm_group", world, &raw mut all)?;
        let count = ranks.len() as c_int;
        let done = call!(
            library,
            c"PMPI_Group_translate_ranks",
            group,
            count,
            ranks.as_ptr(),
            all,
            members.as_mut_ptr()
        );
        [group, all]
            .iter_mut()
            .for_each(|group| _ = call!(library, c"PMPI_Group_free", std::ptr::from_mut(group)));
        done?;
        let is_world = members == ranks && library.size_of(world) == Some(count as u32);
        (members, is_world)
    };
    let Known { in_use, freed, count } = &mut *lock(&KNOWN);
    Some(in_use.get_or_insert_default().entry(comm).or_insert_with(|| {
        freed.get_mut(&members[..]).and_then(Vec::pop).unwrap_or_else(|| {
            *count += 1;
            Box::leak(Box::new(Communicator {
                id: *count - 1,
                members: members.into(),
                is_world,
                note: 0.into(),
            }))
        })
    }))
}
